//! A real control plane for Kinship's tests, demo and benchmarks.

pub mod vcenter;
