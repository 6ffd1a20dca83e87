//! Fills the `ownership` model from a live cluster, and reads the manifests that users give.
//! It only reads.

pub mod audit;
mod child;
pub mod discovery;
pub mod filter;
pub mod guards;
pub mod lookup;
pub mod manifests;
pub mod reread;
pub mod scan;
mod survey;
pub mod unseen;

pub use child::Child;
pub use survey::Survey;
