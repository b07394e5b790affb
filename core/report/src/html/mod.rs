//! One page that needs no other file and runs no script. All that comes from a target passes through
//! [`text::Text`].

mod behaviours;
mod chart;
mod code;
mod findings;
mod listings;
pub mod page;
mod sources;
mod text;
