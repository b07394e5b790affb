//! Runs a campaign's inputs in the order in which they were found.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use findings::{Bug, Folder, files};
use shim_target::Trial;
use wasm_runtime::{FIRST_EDGE_BYTE, WasmTarget};

pub struct Totals {
    /// By edge.
    pub counts: Vec<u64>,
    pub growth: Vec<(u64, usize)>,
    pub inputs: usize,
}

pub fn replay(folder: &Folder, target: &mut WasmTarget, edges: usize, bugs: &[Bug]) -> Result<Totals> {
    let seeds = files::entries(&folder.seeds_path())?.into_iter().map(|path| (Some(0), path));
    let queue = folder.queue()?.into_iter().map(|path| (time_found(&path), path));
    // Each hang takes the whole time limit, so one stands for all that are the same bug.
    let findings = bugs.iter().flat_map(|bug| if bug.fault.outcome == "hang" { &bug.inputs[..1] } else { &bug.inputs });
    let rest = folder.goals()?.into_iter().chain(findings.cloned()).map(|path| (None, path));
    let mut paths: Vec<_> = seeds.chain(queue).chain(rest).collect();
    paths.sort_by_key(|(time, _)| time.unwrap_or(u64::MAX));
    // A campaign that is running renames and rewrites its files.
    let inputs = paths.iter().filter_map(|(time, path)| Some((*time, files::read_input(path).ok()?)));
    let mut map = Vec::new();
    let mut totals = Totals { counts: vec![0; edges], growth: Vec::new(), inputs: 0 };
    let (mut seen, mut reached) = (HashSet::new(), 0);
    for (time, input) in inputs.filter(|(_, input)| seen.insert(files::digest(input))) {
        Trial::run(target, &input, &mut map)?;
        totals.inputs += 1;
        let before = reached;
        for (total, &count) in totals.counts.iter_mut().zip(&map[FIRST_EDGE_BYTE..]) {
            reached += usize::from(*total == 0 && count > 0);
            *total += u64::from(count);
        }
        totals.growth.extend(time.filter(|_| reached > before).map(|time| (time, reached)));
    }
    Ok(totals)
}

/// From a queue entry's name. One that came from another instance has no time of its own.
fn time_found(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.split(',').find_map(|field| field.strip_prefix("time:"))?.parse().ok()
}
