//! One page that needs no other file and runs no script. All that comes from a module passes through [`Text`].

pub mod chart;
pub mod findings;
pub mod listings;
pub mod page;
pub mod sources;
pub mod tables;
pub mod text;
