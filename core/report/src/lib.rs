//! From a campaign's folder to answers: [`Triage`] says what was found, [`Replay`] what was
//! reached, and [`Page`] shows both. Nothing here changes or removes what a campaign saved.

#![forbid(unsafe_code)]

mod html;
mod lcov;
mod replay;
mod triage;

pub use html::page::Page;
pub use lcov::lcov;
pub use replay::Replay;
pub use triage::finding::{Finding, Triage};
