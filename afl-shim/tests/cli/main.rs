//! The `afl-shim` binary, as a user meets it.

mod bad_input;
mod clang_checks;
mod containers;
mod cov;
mod fuzz;
mod goals;
mod install;
mod modules;
mod parallel;
mod programs;
mod published;
mod resume;
mod run;
mod sanitizer;
mod settings;
mod triage;
mod user;
