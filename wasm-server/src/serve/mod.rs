//! The persistent server, and the [`Remote`] target through which a shim uses it.

mod address;
mod channel;
mod client;
mod hits;
mod listener;
mod messages;
mod placement;
mod server;
mod session;
mod shared_memory;
mod stream;

pub use address::Address;
pub use client::Remote;
pub use listener::Listener;
pub use messages::Welcome;
pub use server::{Limits, Server};
