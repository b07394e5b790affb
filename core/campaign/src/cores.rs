//! Choosing a core for each instance.
//!
//! afl-fuzz and its shim are ten times as fast on one core as on two, so every instance is
//! pinned, even where cores are too few. afl-fuzz's own search gives up there, and in
//! containers, which hide each other's processes, it gives every instance the same core.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use findings::{Folder, files};
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use tracing::warn;

/// Ten ticks of the kernel's accounting.
const SAMPLE: Duration = Duration::from_millis(100);

pub struct Cores {
    /// One for each instance.
    pub numbers: Vec<usize>,
    _claims: Vec<File>,
}

impl Cores {
    pub fn choose(folder: &Folder, count: usize) -> Result<Self> {
        let mut allowed = allowed_for(Pid::from_raw(0)).context("cannot list the CPU cores")?;
        if count > allowed.len() {
            warn!("{count} instances will share {} cores", allowed.len());
        }
        let before = idle_ticks();
        sleep(SAMPLE);
        let (after, pinned) = (idle_ticks(), pinned_processes());
        allowed.sort_by_key(|core| {
            let idle = |ticks: &HashMap<usize, u64>| ticks.get(core).copied().unwrap_or(0);
            let idle = idle(&after).saturating_sub(idle(&before));
            (pinned.get(core).copied(), std::cmp::Reverse(idle))
        });

        // Containers that start together see the same idle cores, but they share the folder.
        let machine = files::digest(&fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default());
        let (mut numbers, mut taken, mut claims) = (Vec::new(), Vec::new(), Vec::new());
        for core in allowed {
            if numbers.len() == count {
                break;
            }
            match folder.try_lock(&format!("core-{machine}-{core}"))? {
                Some(claim) => {
                    claims.push(claim);
                    numbers.push(core);
                }
                None => taken.push(core),
            }
        }
        numbers.extend(taken);
        Ok(Self { numbers: numbers.into_iter().cycle().take(count).collect(), _claims: claims })
    }
}

fn allowed_for(process: Pid) -> nix::Result<Vec<usize>> {
    let set = sched_getaffinity(process)?;
    let cores = (0..CpuSet::count()).filter(|core| set.is_set(*core) == Ok(true));
    Ok(cores.collect())
}

/// How many programs are bound to each core.
fn pinned_processes() -> HashMap<usize, usize> {
    let mut counts = HashMap::new();
    for path in files::entries(Path::new("/proc")).unwrap_or_default() {
        if let Ok(pid) = files::name_of(&path).parse()
            && let Ok([core]) = allowed_for(Pid::from_raw(pid)).as_deref()
            // The kernel's own threads have no command line.
            && fs::read(path.join("cmdline")).is_ok_and(|line| !line.is_empty())
        {
            *counts.entry(*core).or_default() += 1;
        }
    }
    counts
}

fn idle_ticks() -> HashMap<usize, u64> {
    let table = fs::read_to_string("/proc/stat").unwrap_or_default();
    let row = |line: &str| {
        let mut columns = line.split_whitespace();
        let core = columns.next()?.strip_prefix("cpu")?.parse().ok()?;
        Some((core, columns.nth(3)?.parse().ok()?))
    };
    table.lines().filter_map(row).collect()
}
