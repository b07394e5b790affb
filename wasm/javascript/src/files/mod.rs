//! The part of the host's files that JavaScript may read, and the copy of it in an output folder.

mod entry;
mod grants;
mod keep;
mod live;
mod packages;
mod resolution;
mod stored;
mod strings;
mod view;

pub use entry::{Entry, FileError};
pub use keep::KEPT_MIB;
pub use resolution::{Syntax, resolve_options};
pub use view::FileView;
