//! The `afl-shim` binary, as a user meets it.

mod bad_input;
mod containers;
mod fuzz;
mod install;
mod modules;
mod parallel;
mod published;
mod resume;
mod run;
mod settings;
mod user;
