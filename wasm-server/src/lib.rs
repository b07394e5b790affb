//! The persistent server, and the target through which a shim uses it.

#![deny(unsafe_code)]

mod address;
mod channel;
mod client;
mod hits;
mod listener;
mod messages;
#[allow(unsafe_code)]
mod placement;
mod server;
mod session;
#[allow(unsafe_code)]
mod shared_memory;
mod stream;

pub use address::Address;
pub use client::Remote;
pub use listener::Listener;
pub use messages::Welcome;
pub use server::{Limits, Server};
