//! From the counters in a map to the coverage of functions and lines, for `cov`.

mod flow;
mod listing;
mod meter;
mod module;

pub use meter::{EdgeMeter, HasModules};
pub use module::MappedModule;
