//! The `tasan` binary as a process, in real time.

mod dev;
mod memory;
mod operations;
mod restart;
mod served;
mod teams;
mod transfer;
