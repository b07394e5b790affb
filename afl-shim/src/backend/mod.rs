//! The kinds of target, and the one place that picks among them.

pub mod choice;
pub mod server;
