//! A small safe wrapper over QuickJS, whose whole heap is one arena that can be reset.
//!
//! ```text
//! fn add(call: Call<'_>) -> Js<Value<'_>> {
//!     let counter = call.js.host::<Counter>();
//!     Ok(call.js.number(call.arg(0).to_f64()? + counter.next()))
//! }
//! js.global().set("add", js.function("add", 1, add, 0)?)?;
//! ```
//!
//! The lifetime `'js` keeps a value from outliving a reset. Use a [`Handle`] to keep one for longer.

mod arena;
mod buffers;
mod bytecode;
mod context;
mod functions;
mod modules;
mod negative_bigints;
mod runtime;
mod scripts;
mod serialize;
mod stack;
mod time_zone;
mod tokens;
mod workers;

pub use context::{Context, ErrorKind, Handle, Js, PromiseState, Thrown, Value};
pub use functions::{Call, Native};
pub use modules::{Loader, Module};
pub use runtime::{Runtime, with_current};
pub use serialize::Serialized;
pub use stack::parse_frames;
pub use workers::with_new_engine;
