//! The rebooter's messages. Each is the whole payload of a [`frame`](crate::frame), so no stray
//! bytes can pass for one, and a resent command is known by its header.

/// Asks whether a rebooter is there.
pub const IDENTIFY: &[u8] = b"rebooter 1?";
pub const IDENTITY: &[u8] = b"rebooter 1";

/// Asks for a power cycle. The answer comes when power is back.
pub const PULSE: &[u8] = b"pulse 1!";
pub const PULSED: &[u8] = b"pulsed";

/// How long GLOBAL_EN is held low.
pub const PULSE_MILLIS: u64 = 500;
