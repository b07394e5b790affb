//! Runs a campaign's inputs in the order in which they were found.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use findings::{Bug, Folder, files};
use shim_target::coverage::{Coverage, CoverageMeter};

pub struct Replay {
    pub coverage: Coverage,
    /// Milliseconds into the campaign, and the edges or behaviours that its queue had reached by then.
    pub growth: Vec<(u64, usize)>,
    /// How many distinct inputs ran.
    pub inputs: usize,
}

impl Replay {
    /// Replays the seeds, the queue, the goals and the inputs of `bugs`.
    pub fn of(folder: &Folder, mut meter: Box<dyn CoverageMeter>, bugs: &[Bug]) -> Result<Self> {
        let seeds = files::entries(&folder.seeds_path())?.into_iter().map(|path| (Some(0), path));
        let queue = folder.queue()?.into_iter().map(|path| (time_found(&path), path));
        // Each hang takes the whole time limit, so one stands for all that are the same bug.
        let findings =
            bugs.iter().flat_map(|bug| if bug.fault.outcome == "hang" { &bug.inputs[..1] } else { &bug.inputs });
        let rest = folder.goals()?.into_iter().chain(findings.cloned()).map(|path| (None, path));
        let mut paths: Vec<_> = seeds.chain(queue).chain(rest).collect();
        paths.sort_by_key(|(time, _)| time.unwrap_or(u64::MAX));
        // A campaign that is running renames and rewrites its files.
        let inputs = paths.iter().filter_map(|(time, path)| Some((*time, files::read_input(path).ok()?)));
        let (mut seen, mut growth, mut reached) = (HashSet::new(), Vec::new(), 0);
        for (time, input) in inputs.filter(|(_, input)| seen.insert(files::digest(input))) {
            let before = std::mem::replace(&mut reached, meter.add(&input)?);
            growth.extend(time.filter(|_| reached > before).map(|time| (time, reached)));
        }
        Ok(Self { coverage: meter.finish()?, growth, inputs: seen.len() })
    }
}

/// From a queue entry's name. One that came from another instance has no time of its own.
fn time_found(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.split(',').find_map(|field| field.strip_prefix("time:"))?.parse().ok()
}
