//! What a module is, and a harness to start from.

pub mod command;
pub mod embind;
pub mod inspection;
pub mod package;
pub mod score;
pub mod trial_of_steps;
