//! From a campaign's folder to answers: [`triage`] says what was found, [`coverage`] what was
//! reached, and [`html`] puts both on a page. Nothing here changes or removes what a campaign saved.

#![forbid(unsafe_code)]

pub mod coverage;
mod html;
mod triage;

pub use coverage::model::{Coverage, Function, Tally};
pub use html::page::Page;
pub use triage::finding::{Finding, Triage};
