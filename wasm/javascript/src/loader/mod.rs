//! Finds modules, and reads what the loader needs from their text. The loader itself is `js/node/loader.js`.

mod resolver;
mod source;

pub use resolver::{Resolvers, Unresolved};
pub use source::{has_module_syntax, imports_of, position_of, source_text};
