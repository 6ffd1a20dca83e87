//! The real binaries against a real control plane, a module per controller.

mod vsphere;
