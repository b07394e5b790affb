//! A component as a back end.

mod backend;
mod inspect;
mod subject;

pub use backend::ComponentBackend;
pub use inspect::inspect_component;
