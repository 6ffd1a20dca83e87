//! The calls that publish a VM: to a content library, or to a folder as a template.

mod library;
mod task;
mod template;

pub use library::{Capture, LibraryItem};
pub use task::{Progress, Task, TaskState};
pub use template::{CloneSpec, Vm, VmFile};
