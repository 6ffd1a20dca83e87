//! Fills the `ownership` model from a live cluster, a dump or a backup, and reads the manifests
//! that users give. It only reads.

pub mod backup;
mod child;
pub mod discovery;
pub mod dump;
mod files;
pub mod filter;
pub mod guards;
pub mod helm;
pub mod lookup;
pub mod manifests;
pub mod moves;
mod progress;
pub mod readiness;
pub mod reread;
pub mod scan;
mod source;
mod survey;
pub mod unseen;
mod version;

pub use child::{Child, Packed};
pub use progress::{Progress, Update};
pub use source::Source;
pub use survey::Survey;

/// On each object that Velero has restored. Its value names the restore.
pub const RESTORE_LABEL: &str = "velero.io/restore-name";
