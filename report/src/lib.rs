//! From a campaign's folder to answers: [`triage`] says what was found, [`coverage`] what was
//! reached, and [`html`] puts both on a page. Nothing here changes or removes what a campaign saved.

#![forbid(unsafe_code)]

pub mod coverage;
pub mod html;
mod libraries;
mod stored;
mod symbols;
pub mod triage;

pub use stored::{STORED_HARNESS, StoredTarget};
pub use symbols::{Place, Symbols};
