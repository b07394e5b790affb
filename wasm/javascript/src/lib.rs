//! Runs a package's own JavaScript in an embedded engine, over instrumented modules.
