//! The output folder: whose it is, who is using it, and each version of its target.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shim_target::Description;

use crate::files::{self, name_of};
use crate::instance::Instance;
use crate::layout::{GOALS, LOST_AND_FOUND, RECORD, SEEDS, SETTINGS, VERSIONS};
use crate::locks::{lock_file, obtained};

const FORMAT: u64 = 1;

fn version_of(target: &Description) -> String {
    // Whether serde_json keeps keys in order depends on what else is in the build.
    let mut settings = target.settings.clone();
    settings.sort_all_objects();
    let mut parts = settings.to_string();
    parts.extend(target.files.iter().map(|(_, bytes)| files::digest(bytes)));
    files::digest(parts.as_bytes())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct CampaignRecord {
    version: u64,
    name: String,
    identity: Value,
    /// The folder under `versions/` that was fuzzed last.
    current: String,
    /// When it became the current one, in seconds since 1970.
    since: u64,
    /// The [`Description::origin`] of the last run.
    #[serde(default)]
    origin: Value,
    /// The memory checks of the last run.
    #[serde(default)]
    checks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderAccess {
    Alone,
    /// Beside other processes or machines, each with instances of its own.
    Shared,
}

/// What a folder held when it was claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    New,
    Resumed,
    /// The same target, with another build or other settings.
    Changed,
}

/// The right to fuzz in a folder, until dropped.
#[derive(Debug)]
pub struct Claim {
    pub folder: Folder,
    pub history: History,
    _lock: File,
}

#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    record: CampaignRecord,
}

impl Folder {
    /// Opens a campaign for reading.
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(path.is_dir(), "there is no folder {}", path.display());
        let record = read_record(path)?
            .with_context(|| format!("{} was not made by `afl-shim fuzz`: it has no {RECORD}", path.display()))?;
        let path = path.to_owned();
        Ok(Self { path, record })
    }

    /// Fails, saying why, unless `path` is new, empty or this target's own.
    pub fn check_available(path: &Path, target: &Description) -> Result<()> {
        let shown = path.display();
        ensure!(path.is_dir() || !path.exists(), "the output folder {shown} is a file");
        // Listed before the record is read, since a process that shares the folder writes that first.
        let entries = files::entries(path)?;
        match read_record(path)? {
            Some(record) if record.identity == target.identity => Ok(()),
            Some(record) if record.name == target.name => bail!(
                "{shown} belongs to {} with another harness (see {}); choose another folder with -o",
                record.name,
                path.join(RECORD).display()
            ),
            Some(record) => {
                bail!("{shown} belongs to {}, not {}; choose another folder with -o", record.name, target.name)
            }
            None if entries.iter().all(|entry| name_of(entry) == LOST_AND_FOUND) => Ok(()),
            None => bail!("{shown} holds files that `afl-shim fuzz` did not make; choose another folder with -o"),
        }
    }

    /// Makes or resumes the campaign at `path`, and keeps a copy of this version of the target.
    pub fn claim(path: &Path, target: &Description, checks: &[String], access: FolderAccess) -> Result<Claim> {
        Self::check_available(path, target)?;
        let setting_up = lock_file(path, "setup")?;
        setting_up.lock().context("cannot lock the output folder")?;
        Self::check_available(path, target)?;
        let lock = lock_file(path, "campaign")?;
        let attempt = match access {
            FolderAccess::Alone => lock.try_lock(),
            FolderAccess::Shared => lock.try_lock_shared(),
        };
        ensure!(obtained(attempt)?, "{} is in use by another `afl-shim fuzz`", path.display());

        let current = version_of(target);
        let (history, since) = match read_record(path)? {
            None => (History::New, now()),
            Some(old) if old.current == current => (History::Resumed, old.since),
            Some(_) => (History::Changed, now()),
        };
        let Description { name, identity, origin, .. } = target;
        let (name, identity, origin, checks) = (name.clone(), identity.clone(), origin.clone(), checks.to_vec());
        let record = CampaignRecord { version: FORMAT, name, identity, current, since, origin, checks };
        files::write(&path.join(RECORD), &serde_json::to_vec_pretty(&record)?)?;
        let path = path.to_owned();
        let folder = Self { path, record };
        let version = folder.version_path();
        for (name, bytes) in &target.files {
            files::write(&version.join(name), bytes)?;
        }
        let settings = serde_json::to_vec_pretty(&target.settings)?;
        files::write(&version.join(SETTINGS), &settings)?;
        Ok(Claim { folder, history, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn target_name(&self) -> &str {
        &self.record.name
    }

    pub fn identity(&self) -> &Value {
        &self.record.identity
    }

    /// The [`Description::origin`] of the last run. It is null in a folder from before there was one.
    pub fn origin(&self) -> &Value {
        &self.record.origin
    }

    /// The memory checks that the last run had on.
    pub fn checks(&self) -> &[String] {
        &self.record.checks
    }

    /// Names the current version of the target.
    pub(crate) fn version(&self) -> &str {
        &self.record.current
    }

    /// Where the [`Description::files`] of the current version are.
    pub fn version_path(&self) -> PathBuf {
        self.path.join(VERSIONS).join(&self.record.current)
    }

    /// The [`Description::settings`] of the current version.
    pub fn settings(&self) -> Result<Value> {
        let path = self.version_path().join(SETTINGS);
        serde_json::from_slice(&files::read_input(&path)?).with_context(|| format!("{} is damaged", path.display()))
    }

    /// Every afl-fuzz that has worked here.
    pub fn instances(&self) -> Result<Vec<Instance>> {
        let entries = files::entries(&self.path)?;
        Ok(entries.into_iter().filter_map(Instance::found).collect())
    }

    /// The queue entries of all instances.
    pub fn queue(&self) -> Result<Vec<PathBuf>> {
        let queues = self.instances()?.into_iter().map(|one| one.queue());
        Ok(queues.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The inputs that met a `@goal`.
    pub fn goals(&self) -> Result<Vec<PathBuf>> {
        let mut goals = files::entries(&self.path.join(GOALS))?;
        for instance in self.instances()? {
            goals.extend(files::entries(&instance.path().join(GOALS))?);
        }
        Ok(goals)
    }

    pub fn seeds_path(&self) -> PathBuf {
        self.path.join(SEEDS)
    }

    pub fn version_since(&self) -> u64 {
        self.record.since
    }

    /// A lock among the processes that share the folder, unless one of them has it.
    pub fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let file = lock_file(&self.path, name)?;
        Ok(obtained(file.try_lock())?.then_some(file))
    }
}

fn read_record(folder: &Path) -> Result<Option<CampaignRecord>> {
    let path = folder.join(RECORD);
    if !path.exists() {
        return Ok(None);
    }
    let damaged = || format!("{} is damaged", path.display());
    let record: Value = serde_json::from_slice(&files::read_input(&path)?).with_context(damaged)?;
    let format = record["version"].as_u64().with_context(damaged)?;
    ensure!(
        format <= FORMAT,
        "{} was made by a newer afl-shim (format {format}; this one reads up to {FORMAT})",
        folder.display()
    );
    serde_json::from_value(record).with_context(damaged)
}

pub fn now() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.map_or(0, |time| time.as_secs())
}
