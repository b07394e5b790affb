//! How afl-fuzz is started: where it is, its variables, and each instance's arguments.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use findings::Folder;
use findings::layout::{FIRST_INSTANCE, RESERVED_NAMES};
use shim_target::{InputShape, Target};

use crate::aliases::Aliases;

/// What AFL++ allocates unless told otherwise.
const DEFAULT_MAP_BYTES: usize = 8 << 20;

/// For secondaries, in turn. The first instance keeps AFL++'s default.
const SCHEDULES: [&str; 7] = ["coe", "exploit", "rare", "fast", "explore", "lin", "quad"];

/// Every instance would solve the same comparisons, so only one in this many tries.
const CMPLOG_EVERY: usize = 4;

/// AFL++ limits the length of an instance's name, and `-j` adds a number to this.
const LONGEST_NAME: usize = 20;

/// Left over from other fuzzers, these would cap the map or rename the queue.
const HARMFUL_VARIABLES: [&str; 2] = ["AFL_SKIP_BIN_CHECK", "AFL_SHA1_FILENAMES"];

const RECENT_VARIABLES: [&str; 2] = ["AFL_NO_FASTRESUME", "AFL_FRAMESHIFT_DISABLE"];

/// afl-fuzz skips every input whose whole path holds this.
const SKIPPED_IN_PATHS: &str = "/README.txt";

/// A list of files, which afl-fuzz splits at any of the separators.
const MUTATORS: &str = "AFL_CUSTOM_MUTATOR_LIBRARY";
const MUTATOR_SEPARATORS: [&str; 3] = [";", ":", ","];

/// The afl-fuzz in `folder`, or else on PATH.
pub fn find(folder: Option<&Path>) -> Result<PathBuf> {
    if let Some(folder) = folder {
        let program = folder.join("afl-fuzz");
        ensure!(program.is_file(), "SHIM_AFL_DIR is {}, which holds no afl-fuzz", folder.display());
        return Ok(program);
    }
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join("afl-fuzz"))
        .find(|program| program.is_file())
        .context(
            "afl-fuzz is not on PATH. Install AFL++ (`apt install afl++`), or build it with \
             `cargo xtask afl` and set SHIM_AFL_DIR to the folder that this prints",
        )
}

/// The variables that suit afl-fuzz to `target`. The user's own values win.
pub fn variables(target: &dyn Target, timeout: Duration) -> Vec<(String, OsString)> {
    let mut wanted = vec![
        // The shim dumps no cores, so a slow core handler costs nothing.
        ("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", 1),
        ("AFL_SKIP_CPUFREQ", 1),
        ("AFL_AUTORESUME", 1),
        // Fast resume would trust coverage from an earlier build of the target.
        ("AFL_NO_FASTRESUME", 1),
        // Older versions warn of the names that they do not know.
        ("AFL_IGNORE_UNKNOWN_ENVS", 1),
        ("AFL_FORKSRV_INIT_TMOUT", 60_000),
        ("AFL_HANG_TMOUT", timeout.as_millis()),
        ("AFL_SYNC_TIME", 1),
    ];
    if target.map_size() > DEFAULT_MAP_BYTES {
        wanted.push(("AFL_MAP_SIZE", target.map_size() as u128));
    }
    if matches!(target.input_shape(), InputShape::Typed { tail: false, .. }) {
        // Trimming drops arguments that are zero, and CmpLog cannot solve bytes that are gone.
        wanted.push(("AFL_DISABLE_TRIM", 1));
    }
    wanted.into_iter().map(|(name, value)| unless_set_by_user((name.to_owned(), value.to_string().into()))).collect()
}

/// A variable with our value, or with the user's own if there is one.
pub fn unless_set_by_user((name, ours): (String, OsString)) -> (String, OsString) {
    let value = env::var_os(&name).unwrap_or(ours);
    (name, value)
}

/// One afl-fuzz of a campaign.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceSpec {
    pub name: String,
    pub is_main: bool,
    pub schedule: Option<&'static str>,
    pub compares: bool,
}

/// This process's part in a campaign that several share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceRole {
    pub name: String,
    pub is_main: bool,
}

impl InstanceRole {
    pub fn main() -> Self {
        Self { name: FIRST_INSTANCE.to_owned(), is_main: true }
    }

    /// Named by the end of the host's name, which is where those of one cluster differ.
    pub fn secondary_on(host: &str) -> Self {
        let host = host.trim().split('.').next().unwrap_or_default();
        let plain: String = host.chars().filter(|c| suits_a_name(*c)).collect();
        let end = &plain[plain.len().saturating_sub(LONGEST_NAME)..];
        Self { name: end.trim_start_matches('-').to_owned(), is_main: false }
    }
}

fn suits_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

impl InstanceSpec {
    /// `jobs` instances. With no role they are the whole campaign, and the first is its main.
    pub fn team(jobs: usize, role: Option<&InstanceRole>) -> Result<Vec<Self>> {
        if let Some(InstanceRole { name, .. }) = role {
            ensure!(
                (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(suits_a_name) && !name.starts_with('-'),
                "`{name}` cannot name an instance: use up to {LONGEST_NAME} letters, digits, `_` and `-`"
            );
            ensure!(
                !RESERVED_NAMES.contains(&name.as_str()),
                "`{name}` cannot name an instance: the output folder uses that name"
            );
        }
        // Secondaries that start apart from each other vary by their names.
        let first_schedule = role.map_or(0, |role| role.name.bytes().map(usize::from).sum());
        let member = |index: usize| {
            // A main does not trim, so an instance that works alone is better off as a secondary.
            let is_main = index == 0 && role.map_or(jobs > 1, |role| role.is_main);
            let leads = index == 0 && (is_main || role.is_none());
            Self {
                name: match (role, index) {
                    (None, 0) => FIRST_INSTANCE.to_owned(),
                    (None, _) => format!("secondary{index}"),
                    (Some(role), 0) => role.name.clone(),
                    (Some(role), _) => format!("{}-{index}", role.name),
                },
                is_main,
                schedule: (!leads).then(|| SCHEDULES[(first_schedule + index) % SCHEDULES.len()]),
                compares: index.is_multiple_of(CMPLOG_EVERY),
            }
        };
        Ok((0..jobs).map(member).collect())
    }
}

/// Everything that [`crate::supervise`] needs to know.
#[derive(Clone, Debug)]
pub struct LaunchPlan {
    pub afl_fuzz: PathBuf,
    /// The shim, by its absolute path.
    pub shim: PathBuf,
    pub shim_arguments: Vec<OsString>,
    pub members: Vec<InstanceSpec>,
    pub map_size: usize,
    /// afl-fuzz's `-t`.
    pub cutoff: Duration,
    pub cmplog: bool,
    pub seconds: Option<u64>,
    /// Further arguments for every afl-fuzz. A `-t`, `-c`, `-p` or `-b` replaces our choice.
    pub arguments: Vec<OsString>,
    pub variables: Vec<(String, OsString)>,
}

/// Refuses the arguments that would take afl-fuzz out of the campaign.
pub fn check_arguments(arguments: &[OsString]) -> Result<()> {
    for (option, instead) in [
        ("-i", "give -i before the `--`"),
        ("-o", "give -o before the `--`"),
        ("-V", "give -V before the `--`"),
        ("-M", "use -j, or --role main"),
        ("-S", "use -j, or --role secondary"),
    ] {
        if has_option(arguments, option) {
            bail!("afl-fuzz's {option} is set by `afl-shim fuzz`: {instead}");
        }
    }
    Ok(())
}

/// Those of [`RECENT_VARIABLES`] that this afl-fuzz would take for typing errors, and pause over for two seconds.
fn unknown_variables(afl_fuzz: &Path) -> impl Iterator<Item = &'static str> {
    let program = std::fs::read(afl_fuzz).unwrap_or_default();
    let knows = move |name: &str| memchr::memmem::find(&program, name.as_bytes()).is_some();
    // A script that wraps afl-fuzz knows none.
    RECENT_VARIABLES.into_iter().filter(move |name| knows("AFL_SKIP_CRASHES") && !knows(name))
}

pub fn has_option(arguments: &[OsString], option: &str) -> bool {
    let mut words = arguments.iter().map(|word| word.as_encoded_bytes());
    words.any(|word| word.starts_with(option.as_bytes()))
}

impl LaunchPlan {
    /// Makes two campaigns of one instance try the same inputs.
    pub fn make_repeatable(&mut self, seed: u32) {
        // The other schedules prefer inputs by their time, which varies.
        self.members.iter_mut().for_each(|member| member.schedule = Some("rare"));
        if !has_option(&self.arguments, "-s") {
            self.arguments.extend(["-s".into(), seed.to_string().into()]);
        }
    }

    /// That stage comes before the custom mutator's, and takes tens of thousands of runs for one entry.
    pub fn skip_deterministic_stage(&mut self) {
        // An afl-fuzz that lacks the option has the stage off anyway.
        let program = std::fs::read(&self.afl_fuzz).unwrap_or_default();
        let has_the_option = memchr::memmem::find(&program, b"skip the enhanced deterministic").is_some();
        if has_the_option && !["-z", "-D"].iter().any(|option| has_option(&self.arguments, option)) {
            self.arguments.push("-z".into());
        }
    }

    /// Whether the user has left the choice of cores to us.
    pub(crate) fn chooses_cores(&self) -> bool {
        !has_option(&self.arguments, "-b") && env::var_os("AFL_NO_AFFINITY").is_none()
    }

    pub(crate) fn command(
        &self,
        folder: &Folder,
        member: &InstanceSpec,
        resuming: bool,
        seconds: Option<u64>,
        aliases: &mut Aliases,
    ) -> Result<Command> {
        let mut command = Command::new(&self.afl_fuzz);
        let input = if resuming { "-".into() } else { aliases.avoiding(&[SKIPPED_IN_PATHS], &folder.seeds_path())? };
        command.arg("-i").arg(input).arg("-o").arg(aliases.avoiding(&[SKIPPED_IN_PATHS], folder.path())?);
        // `-S default` is implied, and when spelled out afl-fuzz pauses over the lack of a main.
        if member.is_main || member.name != FIRST_INSTANCE {
            command.args([if member.is_main { "-M" } else { "-S" }, &member.name]);
        }
        let compares = self.cmplog && member.compares;
        let choices: [(&str, Option<OsString>); 4] = [
            ("-t", Some(self.cutoff.as_millis().max(5).to_string().into())),
            ("-p", member.schedule.map(Into::into)),
            ("-c", compares.then(|| self.shim.clone().into())),
            ("-V", seconds.map(|seconds| seconds.to_string().into())),
        ];
        for (option, value) in choices {
            if let Some(value) = value.filter(|_| !has_option(&self.arguments, option)) {
                command.arg(option).arg(value);
            }
        }
        command.args(&self.arguments);
        command.arg("--").arg(&self.shim);
        command.args(self.shim_arguments.iter().map(|argument| afl_bridge::escape_argument(argument)));

        for (name, value) in &self.variables {
            match name.as_str() {
                // A back end's mutator may lie in the output folder.
                MUTATORS => command.env(name, aliases.avoiding(&MUTATOR_SEPARATORS, Path::new(value))?),
                _ => command.env(name, value),
            };
        }
        // Not AFL_NO_COLOR: 4.40c takes it for a typing error, and pauses for two seconds.
        command.env("AFL_NO_UI", "1");
        if !resuming {
            // Catch up with the others first. And `AFL_AUTORESUME` would resume an empty queue.
            command.env("AFL_IMPORT_FIRST", "1");
            command.env_remove("AFL_AUTORESUME");
        }
        if self.chooses_cores() {
            command.env("AFL_NO_AFFINITY", "1");
            command.env_remove("AFL_TRY_AFFINITY");
        }
        for name in unknown_variables(&self.afl_fuzz).chain(HARMFUL_VARIABLES) {
            command.env_remove(name);
        }
        // Otherwise afl-fuzz reads all of the shim several times, and clears maps for 8 MiB of edges.
        if env::var_os("AFL_MAP_SIZE").is_none() {
            command.env("AFL_MAP_SIZE", self.map_size.next_multiple_of(64).to_string()).env("AFL_SKIP_BIN_CHECK", "1");
        }
        Ok(command)
    }
}
