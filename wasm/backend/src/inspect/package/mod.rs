//! Drafts a JavaScript harness for an npm package, by trying its exports on the user's seeds.

mod calls;
mod declarations;
mod draft;
mod layout;
mod search;
mod setups;
mod workbench;

pub use layout::Package;
pub use search::draft_harness;
