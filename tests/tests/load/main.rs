//! Bursts, backlogs and heavy users, in virtual time: who waits for whom, and how much is asked of AWS and Expo.
//!
//! Each promise has a small test for CI, and an ignored one at full size that prints its figures.

mod backlogs;
mod bursts;
mod glitches;
mod idle_work;
mod rig;
