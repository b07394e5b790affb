//! The persistent server, and the target through which a shim uses it.

#![deny(unsafe_code)]

mod address;
mod backend;
mod channel;
mod client;
mod hits;
mod kind;
mod limits;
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
pub use kind::Servers;
pub use limits::LimitFlags;
pub use listener::Listener;
pub use messages::Welcome;
pub use server::{Limits, Server};
