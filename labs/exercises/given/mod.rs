//! What the exercises build on. You need to read some of it, and to change none.

pub mod halo;
pub mod matching;
pub mod rendezvous;
pub mod sockets;
