//! An instance's figures, fresh each second.
//!
//! AFL++ 4.04c rewrites `fuzzer_stats` only once a minute, but every version sends StatsD
//! metrics each second. The supervisor receives those and leaves them beside that file.

use std::fs;
use std::net::{Ipv4Addr, UdpSocket};
use std::process::Command;

use anyhow::Result;
use findings::layout::{LIVE_STATS, STATS};
use findings::{Instance, files, now};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    /// Seconds since 1970.
    pub updated: u64,
    pub seconds: u64,
    pub execs: u64,
    pub queue: u64,
    pub edges: u64,
    pub unstable_edges: u64,
}

impl Figures {
    pub fn of(instance: &Instance) -> Self {
        let read = |name| {
            let text = fs::read(instance.path().join(name)).unwrap_or_default();
            Self::parse(&String::from_utf8_lossy(&text))
        };
        let (saved, live) = (read(STATS), read(LIVE_STATS));
        if live.execs <= saved.execs || live.updated < saved.updated {
            return saved;
        }
        let since = match saved.updated {
            0 => 0,
            updated => live.updated - updated,
        };
        let seconds = saved.seconds.saturating_add(since);
        Self { seconds, ..live }
    }

    /// Takes both `name : 1` and `fuzzing.name:1|g`.
    fn parse(text: &str) -> Self {
        let mut figures = Self::default();
        for (name, value) in text.lines().filter_map(|line| line.split_once(':')) {
            let figure = match name.trim().trim_start_matches("fuzzing.") {
                "last_update" => &mut figures.updated,
                "run_time" => &mut figures.seconds,
                "execs_done" => &mut figures.execs,
                "corpus_count" => &mut figures.queue,
                "edges_found" => &mut figures.edges,
                "var_byte_count" => &mut figures.unstable_edges,
                _ => continue,
            };
            *figure = value.trim().trim_end_matches("|g").parse().unwrap_or(0);
        }
        figures
    }
}

pub struct StatsListener(UdpSocket);

impl StatsListener {
    /// `None` where the user has a StatsD server, or there is no loopback interface.
    pub fn attach(afl_fuzz: &mut Command) -> Option<Self> {
        if std::env::var_os("AFL_STATSD").is_some() {
            return None;
        }
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).ok()?;
        socket.set_nonblocking(true).ok()?;
        let address = socket.local_addr().ok()?;
        afl_fuzz
            .env("AFL_STATSD", "1")
            .env("AFL_STATSD_HOST", address.ip().to_string())
            .env("AFL_STATSD_PORT", address.port().to_string())
            .env_remove("AFL_STATSD_TAGS_FLAVOR");
        Some(Self(socket))
    }

    pub fn save_latest(&self, instance: &Instance) -> Result<()> {
        let mut packet = [0; 4096];
        let Ok(length) = self.0.recv(&mut packet) else {
            return Ok(());
        };
        let stamp = format!("last_update:{}\n", now());
        let text = [stamp.as_bytes(), &packet[..length]].concat();
        files::write(&instance.path().join(LIVE_STATS), &text)
    }
}
