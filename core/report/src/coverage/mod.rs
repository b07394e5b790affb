//! What a campaign's inputs reach: edges by function, lines by file, and growth over time.

pub mod flow;
pub mod lcov;
pub mod model;
pub mod replay;
