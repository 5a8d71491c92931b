//! What the lab programs share.

pub mod self_launch;
