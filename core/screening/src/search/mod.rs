//! The screener's loop: pick an input, run its mutants, and keep those that do something new.

pub mod endings;
pub mod guards;
pub mod orders;
mod probes;
mod shortening;
#[cfg(test)]
mod tests;
pub mod turns;
