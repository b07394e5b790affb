//! The hypervisor's logic, free of hardware so that it is tested on the host.
//! `src/bin/kernel` puts a Raspberry Pi 4 behind [`server::Machine`] and [`guest::Cpu`].

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod guest;
pub mod log;
pub mod server;
pub mod stage2;
mod swap;
pub mod sweep;
