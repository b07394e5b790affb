//! The settings that only a server has.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use shim_settings::{parse_within, value_type};

use crate::server::Limits;

#[derive(clap::Args, Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitFlags {
    /// Refuse clients beyond this many. With CmpLog, each afl-fuzz has two [default: 256]
    #[arg(long, value_name = "N")]
    max_clients: Option<Positive>,
    /// Close a connection that is silent for this long. The shim reconnects by itself [default: 600]
    #[arg(long, value_name = "SECONDS")]
    idle_timeout: Option<Positive>,
}

value_type!(Positive(u64), |text| parse_within(text, "a whole number", 1..=u64::MAX));

impl LimitFlags {
    pub fn limits(&self) -> Limits {
        Limits {
            clients: self.max_clients.map_or(256, |count| count.0 as usize),
            idle: Duration::from_secs(self.idle_timeout.map_or(600, |seconds| seconds.0)),
        }
    }
}
