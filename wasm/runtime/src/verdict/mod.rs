//! Decides what the end of a run means: a rejection, a finding, or neither.
//!
//! A rejection must explain the very trap that it swallows. What merely happened earlier in the
//! run, such as a warning or an allocation that failed, excuses nothing.

pub mod judge;
pub mod last_words;
pub mod lead_up;
pub mod rust_panic;
pub mod site;
