//! The parts of Node that packages use. They are written in `js/node`, over the native functions here.

mod binary;
mod fast_text;
mod files;
mod host;
mod install;
mod modules;
mod scripts;
mod string_loops;
mod text;
mod urls;
mod wasi;

pub use host::Host;
