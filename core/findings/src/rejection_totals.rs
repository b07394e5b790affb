//! Rejections that may hide a finding, as the shims counted them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use crate::files::{self, name_of};
use crate::folder::Folder;
use crate::keep::rejections::message_key;
use crate::layout::{COUNTS_PREFIX, REJECTED};

#[derive(Clone, Debug, Deserialize)]
pub struct DoubtfulRejection {
    /// A [`shim_target::RejectionKind::name`].
    pub kind: String,
    /// That of one rejection. The others may differ from it in numbers.
    pub message: String,
    pub count: u64,
    pub sample: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Counts {
    counts: Vec<DoubtfulRejection>,
}

/// The totals of all instances on the current version of the target, the most frequent first.
pub fn doubtful_rejections(folder: &Folder) -> Result<Vec<DoubtfulRejection>> {
    let mut totals = BTreeMap::<_, DoubtfulRejection>::new();
    for instance in folder.instances()? {
        let rejected = instance.path().join(REJECTED);
        for path in files::entries(&rejected)? {
            let is_current = path.metadata().is_ok_and(|file| file.mtime() >= folder.version_since() as i64);
            if !name_of(&path).starts_with(COUNTS_PREFIX) || !is_current {
                continue;
            }
            // A shim may be killed at any moment, so a file that cannot be read is no error.
            let bytes = fs::read(&path).unwrap_or_default();
            let counts = serde_json::from_slice::<Counts>(&bytes).map(|file| file.counts);
            for mut entry in counts.unwrap_or_default() {
                // By name alone, since the folder may have moved.
                entry.sample = entry.sample.map(|path| rejected.join(&*name_of(&path)));
                totals
                    .entry((entry.kind.clone(), message_key(&entry.kind, &entry.message)))
                    .and_modify(|total| total.count += entry.count)
                    .or_insert(entry);
            }
        }
    }
    let mut totals: Vec<_> = totals.into_values().collect();
    totals.sort_by_key(|total| std::cmp::Reverse(total.count));
    Ok(totals)
}
