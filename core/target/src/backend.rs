//! A kind of target with its settings, as the commands see it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::Value;

use crate::coverage::CoverageMeter;
use crate::diagnosis::Diagnosis;
use crate::runner::Runner;
use crate::target::{FarTarget, InputShape, Target};

/// What the commands need from a target, before and besides running it.
pub trait Backend {
    /// For messages.
    fn name(&self) -> String;

    /// The target for AFL++. Quick: [`Target::prepare`] does the slow part.
    fn open(&self) -> Result<Box<dyn Target>>;

    /// The same target, if it runs in another process. Screening is then done there.
    fn open_far(&self) -> Result<Option<Box<dyn FarTarget>>> {
        Ok(None)
    }

    /// The same target, for people.
    fn runner(&self) -> Result<Box<dyn Runner>>;

    /// An input that runs longer is a hang.
    fn timeout(&self) -> Duration;

    fn traits(&self) -> Traits;

    /// The input that the settings themselves give, such as a seed CSV.
    fn seed(&self, shape: &InputShape) -> Result<Option<Vec<u8>>>;

    /// The words that name this target in a command for the user.
    fn words(&self) -> Vec<OsString>;

    /// The variables that name it. An empty one is to be unset.
    fn variables(&self) -> Result<Vec<(String, OsString)>>;

    /// How an output folder remembers it.
    fn describe(&self) -> Result<Description>;

    /// An error refuses a campaign of this many instances.
    fn check_instances(&self, _count: usize) -> Result<()> {
        Ok(())
    }

    /// Names the campaign's output folder, before any input runs, for a target that keeps a file of its own there.
    fn use_folder(&self, _folder: &Path) -> Result<()> {
        Ok(())
    }

    /// How a campaign's shims run this target, whose [`Description::files`] are in `version_folder`.
    fn shim_setup(&self, version_folder: &Path) -> Result<ShimSetup>;

    /// Called before the instances start in these folders.
    fn reporter(&self, _instances: &[PathBuf]) -> Reporter {
        Box::new(|| {})
    }

    /// Writes a file that shows a finding without afl-shim, and gives the command that runs it. It runs nothing.
    fn write_reproducer(&self, _input: &[u8], _diagnosis: &Diagnosis) -> Result<Option<String>> {
        Ok(None)
    }

    /// The name of a common tool, and the commands with which it sends this input to the target. It runs nothing.
    fn commands_for(&self, _input: &[u8]) -> Option<(&'static str, Vec<String>)> {
        None
    }

    /// Runs a finding's input in other ways, to see whether they agree.
    fn second_opinions(&self, _input: &[u8], _diagnosis: &Diagnosis) -> Vec<Opinion> {
        Vec::new()
    }

    /// An input as lines for people, where its bytes are a program of their own.
    fn input_listing(&self, _input: &[u8]) -> Vec<String> {
        Vec::new()
    }

    /// The same target, for `cov`.
    fn coverage_meter(&self) -> Result<Box<dyn CoverageMeter>> {
        bail!("`cov` cannot measure a target of the kind of {}", self.name())
    }
}

/// What a campaign must know of a target's nature.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    pub has_goal: bool,
    /// It reports comparisons, so CmpLog is of use.
    pub compares: bool,
    /// A second shim can run its inputs, at far less cost than afl-fuzz's pipes.
    pub is_screened: bool,
    /// It reads a format, so junk should cover less than a seed does.
    pub parses: bool,
    /// Nothing else may run inputs while afl-fuzz does.
    pub is_exclusive: bool,
    /// Starting it takes too long to do for a glance at a campaign.
    pub starts_slowly: bool,
    /// Its inputs are made of pieces of this many bytes, which minimising keeps whole. 0 means 1.
    pub input_unit: usize,
}

/// A target, as an output folder remembers it.
#[derive(Clone, Debug)]
pub struct Description {
    /// For messages.
    pub name: String,
    /// A folder serves one identity for life.
    pub identity: Value,
    /// With `files`, what may change from one version of the target to the next.
    pub settings: Value,
    /// Names and contents.
    pub files: Vec<(OsString, Vec<u8>)>,
    /// Where the user's own target is to be found. A change here makes no new version.
    pub origin: Value,
}

#[derive(Clone, Debug, Default)]
pub struct ShimSetup {
    pub arguments: Vec<OsString>,
    /// For afl-fuzz.
    pub variables: Vec<(String, OsString)>,
    /// afl-fuzz's `-t`, where the seeds' times say nothing about it.
    pub cutoff: Option<Duration>,
    /// Makes the campaign repeatable.
    pub random_seed: Option<u32>,
}

/// Logs what a campaign's shims have had to say since its last call.
pub type Reporter = Box<dyn FnMut() + Send>;

/// How another way of running a finding's input ended.
#[derive(Clone, Debug, Serialize)]
pub struct Opinion {
    /// Its key in `triage --json`.
    #[serde(skip)]
    pub key: &'static str,
    /// As in "the original build".
    #[serde(skip)]
    pub source: String,
    pub agreement: Agreement,
    /// How the run ended, or why it says nothing.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agreement {
    Same,
    Differs,
    NotApplicable,
}
