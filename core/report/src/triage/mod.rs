//! Looks closely at each of a campaign's bugs.

pub mod finding;
pub mod minimize;
