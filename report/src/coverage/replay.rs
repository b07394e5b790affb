//! Runs a campaign's inputs in the order in which they were found.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use campaign::files;
use shim_target::MAX_INPUT_BYTES;
use wasm_server::sanitizer::Checks;
use wasm_server::{FIRST_EDGE_BYTE, Options};

use crate::StoredTarget;
use crate::triage::Sorting;

pub struct Totals {
    /// By edge.
    pub counts: Vec<u64>,
    pub growth: Vec<(u64, usize)>,
    pub inputs: usize,
}

pub fn replay(target: &mut StoredTarget, edges: usize, findings: &Sorting) -> Result<Totals> {
    let folder = target.folder.clone();
    let seeds = files::entries(&folder.seeds_path())?.into_iter().map(|path| (Some(0), path));
    let queue = folder.queue()?.into_iter().map(|path| (time_found(&path), path));
    let rest = folder.goals()?.into_iter().chain(findings.crashing.iter().cloned()).map(|path| (None, path));
    let mut paths: Vec<_> = seeds.chain(queue).chain(rest).collect();
    paths.sort_by_key(|(time, _)| time.unwrap_or(u64::MAX));
    // A campaign that is running renames and rewrites its files.
    let inputs = paths.iter().filter_map(|(time, path)| Some((*time, files::read_input(path).ok()?)));
    let groups = findings.groups.iter().map(|group| (None, group.input().to_vec()));

    let replayer = target.build(&Options { sanitize: Checks::default(), ..target.options.clone() })?;
    let mut totals = Totals { counts: vec![0; edges], growth: Vec::new(), inputs: 0 };
    let (mut seen, mut reached) = (HashSet::new(), 0);
    for (time, input) in inputs.chain(groups).filter(|(_, input)| seen.insert(files::digest(input))) {
        replayer.run(&input[..input.len().min(MAX_INPUT_BYTES)])?;
        totals.inputs += 1;
        let before = reached;
        for (total, &count) in totals.counts.iter_mut().zip(&replayer.map()[FIRST_EDGE_BYTE..]) {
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
