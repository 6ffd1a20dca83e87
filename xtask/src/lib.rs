//! Kinship's development tasks, a module for each verb.

pub mod archive;
pub mod bench;
pub mod charts;
pub mod demo;
pub mod e2e;
pub mod fuzz;
pub mod image;
pub mod interop;
pub mod lint;
pub mod narrate;
pub mod oci;
pub mod release;
pub mod released;
pub mod source;
pub mod test;
pub mod up;
pub mod workspace;
