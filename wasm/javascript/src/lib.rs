//! Runs a package's own JavaScript in an embedded engine, over instrumented modules.

pub mod files;

pub use files::FileView;
