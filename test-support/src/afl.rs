use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::process::PATIENCE;
use crate::{command, current_core, paths};

/// The versions of AFL++ that we test with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Afl {
    /// Debian 12's package, 4.04c.
    Debian,
    /// 4.40c, which `cargo xtask afl` builds.
    Latest,
    /// 5.02c from Debian's unstable suite, which only `cargo xtask accept` gets.
    DebianUnstable,
}

impl Afl {
    pub const BOTH: [Self; 2] = [Self::Debian, Self::Latest];

    /// Lets afl-fuzz start on any machine, beside any number of others.
    pub const ENVIRONMENT: [(&str, &str); 5] = [
        ("AFL_ALLOW_TMP", "1"),
        ("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1"),
        ("AFL_NO_AFFINITY", "1"),
        ("AFL_NO_UI", "1"),
        ("AFL_SKIP_CPUFREQ", "1"),
    ];

    /// Where the tools belong, whether or not they are there yet.
    pub fn home(self) -> PathBuf {
        match self {
            Self::Debian => "/usr/bin".into(),
            Self::Latest => paths::tools().join("afl-4.40c"),
            Self::DebianUnstable => paths::tools().join("afl-5.02c"),
        }
    }

    /// The folder of the tools, as `SHIM_AFL_DIR` wants it.
    pub fn folder(self) -> PathBuf {
        self.path("afl-fuzz");
        self.home()
    }

    pub fn path(self, tool: &str) -> PathBuf {
        paths::installed(self.home().join(tool))
    }

    /// Runs a tool such as `afl-showmap` on one core, and ends it if it gets stuck.
    pub fn tool(self, tool: &str) -> Command {
        self.tool_on(tool, current_core(), PATIENCE)
    }

    pub(crate) fn tool_on(self, tool: &str, core: usize, limit: Duration) -> Command {
        let mut command = command("timeout");
        command
            .args(["--foreground", "--kill-after=5", &limit.as_secs().to_string()])
            .args(["taskset", "--cpu-list", &core.to_string()])
            .arg(self.path(tool))
            .envs(Self::ENVIRONMENT)
            // For afl-cmin, which looks for afl-showmap.
            .env("PATH", format!("{}:{}", self.home().display(), env::var("PATH").unwrap()));
        command
    }
}
