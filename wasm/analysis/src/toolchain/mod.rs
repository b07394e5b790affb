//! Tells what built a module, and gives back the names that its minifier took.
//!
//! The names come from the JavaScript beside the module ([`glue`]), else from the shape of the code
//! ([`minified_imports`], [`runtime`]). They go into [`Module::true_names`], and from then on the
//! module is treated like one that had kept them.

pub mod allocator;
pub mod assemblyscript;
pub mod bindgen;
pub mod call_sites;
pub mod entries;
pub mod glue;
pub mod javascript;
pub mod kind;
pub mod minified_imports;
pub mod own_exports;
pub mod recognise;
pub mod runtime;
pub mod stat_layout;
