//! Where and how everything is stored.

pub mod keys;
