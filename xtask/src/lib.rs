//! Kinship's development tasks, a module for each verb.

pub mod bench;
pub mod charts;
pub mod demo;
pub mod interop;
pub mod narrate;
pub mod test;
pub mod up;
pub mod workspace;
