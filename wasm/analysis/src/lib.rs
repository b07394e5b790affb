//! What built a module, and where its allocator and its stack are. It returns facts and changes nothing.

#![forbid(unsafe_code)]

mod analysed;
pub mod call_graph;
mod dictionary;
pub mod known_imports;
pub mod sanitizer;
mod sanitizer_facts;
pub mod shadow_size;
pub mod short_forms;
pub mod toolchain;

pub use analysed::AnalysedModule;
pub use dictionary::tokens;
pub use sanitizer::allocator::{HeaderReads, reads_of_unmapped_flags};
pub use sanitizer::frames::Prologues;
pub use sanitizer::heap::names;
pub use sanitizer::stack::FrameUse;
pub use sanitizer_facts::{Allocator, Design, Heap, LEAST_ALIGNMENT, Member, Sanitizer, StackArea};
pub use toolchain::glue::{Glue, find_glue};
pub use toolchain::kind::Toolchain;
pub use toolchain::stat_layout::stat_layout;
