//! One module for each command.

pub mod bare;
pub mod cov;
pub mod env;
pub mod fuzz;
pub mod list;
pub mod own;
pub mod run;
pub mod seed;
pub mod status;
pub mod triage;
