//! The runtime that every Kinship controller shares. It knows no controller.
