//! Finds the memory bugs that WebAssembly lets pass.
//!
//! [`fit`] decides what can be checked in a module, and [`default_checks`] which of that gives no false
//! report: [`heap`] identifies the allocator, [`stack`] the stack's area, and [`null`] what lies at address 0.
//! The instrumenter then adds the checks and `runtime.wat`, and [`explain`] words what they find.

pub mod allocator;
pub mod candidates;
pub mod fit;
pub mod frames;
pub mod heap;
pub mod null;
pub mod stack;
