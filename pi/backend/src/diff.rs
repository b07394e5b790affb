//! `afl-shim pi diff`: one corpus on two targets.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use findings::files;
use pi_client::diff::recording::{self, Origin, Recorded};
use pi_client::diff::{Comparison, Findings, Side};
use pi_client::{Place, inputs};
use pi_protocol::{Run, RunSettings};
use serde_json::json;
use shim_cli::Verdict;
use shim_cli::terminal::{self, say, while_showing};
use shim_settings::{Flags, Variables};
use shim_target::text::count;
use tracing::{info, warn};

use crate::options::{Core, LinkFlags, RunFlags};

#[derive(clap::Args)]
pub struct Args {
    /// The board to record on, or a recording that was made earlier
    #[arg(value_name = "BOARD_OR_RECORDING")]
    first: String,
    /// The board to replay on [default: only record]
    #[arg(value_name = "BOARD")]
    second: Option<String>,
    /// An input file, or a folder of them such as out/default/queue (repeatable)
    #[arg(short, long, value_name = "FILE_OR_DIR")]
    input: Vec<PathBuf>,
    /// The folder for the recording and the reproducers
    #[arg(short, long, value_name = "DIR", default_value = "diff")]
    out: PathBuf,
    /// The core to replay on [default: the one recorded on]
    #[arg(long, value_name = "CORE")]
    second_core: Option<Core>,
    /// Where a recording was made, for reducing its inputs [default: pi:qemu, if it was there]
    #[arg(long, value_name = "BOARD")]
    reference: Option<String>,
    /// Also report what is known to differ between QEMU and a board [default: only core against core]
    #[arg(long)]
    strict: bool,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: Flags<RunFlags>,
    #[command(flatten)]
    link: Flags<LinkFlags>,
}

pub fn run(args: &Args, variables: &Variables) -> Result<Verdict> {
    let open = |name: &str| args.link.resolve(variables)?.connection(Place::parse(name)?).open();
    let second_board = args.second.as_deref().map(open).transpose()?;
    let (path, mut first) = if args.first.starts_with(Place::PREFIX) {
        let mut side = Side { board: open(&args.first)?, settings: args.run.resolve(variables)?.settings() };
        (args.record(&mut side)?, Some(side))
    } else {
        ensure!(
            args.input.is_empty() && !args.run.are_given(),
            "a recording has its own inputs and settings; of those, only --second-core can be given"
        );
        (PathBuf::from(&args.first), None)
    };
    let (origin, mut all) = recording::read(&path)?;
    let Some((second_name, second_board)) = args.second.as_deref().zip(second_board) else {
        ensure!(first.is_some(), "name a board to replay {} on", path.display());
        return Ok(Verdict::Clean);
    };
    if first.is_none() {
        let emulator = (origin.target == Place::Qemu.to_string()).then_some(&origin.target);
        match args.reference.as_ref().or(emulator) {
            Some(name) => first = Some(Side { board: open(name)?, settings: origin.settings }),
            None => warn!("inputs are not reduced unless --reference names the board that they were recorded on"),
        }
    }

    let settings =
        RunSettings { core: args.second_core.map(|core| core.0).unwrap_or(origin.settings.core), ..origin.settings };
    let mut comparison = Comparison {
        first,
        // Two cores of one processor have no excuse.
        strict: args.strict
            || origin.target == second_name && origin.real_board == second_board.greeting().is_real_board(),
        second: Side { board: second_board, settings },
        findings: Findings::default(),
    };
    let replayed = while_showing("Replaying", || all.try_for_each(|recorded| comparison.add(recorded?)));
    let sides =
        [format!("{} core {}", origin.target, origin.settings.core), format!("{second_name} core {}", settings.core)];
    // What was found before an error is still worth having.
    let verdict = args.report(&comparison.findings, origin.settings, [&sides[0], &sides[1]]);
    replayed.and(verdict)
}

impl Args {
    fn record(&self, side: &mut Side) -> Result<PathBuf> {
        let paths = self.input.iter().map(|path| files::inputs_at(path)).collect::<Result<Vec<_>>>()?.concat();
        ensure!(!paths.is_empty(), "nothing to record: give inputs with -i, such as a campaign's out/default/queue");
        let (path, file) = self.new_recording()?;
        let real_board = side.board.greeting().is_real_board();
        let mut writer =
            recording::Writer::new(file, &Origin { target: self.first.clone(), real_board, settings: side.settings })?;
        let mut record = |input: &Path| {
            let words: Vec<_> = Run::new(side.settings, &files::read_input(input)?).words().collect();
            let answer = side.run_repeatably(&words)?;
            (writer.write(&Recorded { name: input.display().to_string(), words, answer }))
                .with_context(|| format!("cannot write {}", path.display()))
        };
        while_showing("Recording", || paths.iter().try_for_each(|input| record(input)))?;
        info!("Recorded {} in {}", count(paths.len(), "input", "inputs"), path.display());
        Ok(path)
    }

    /// Never one that exists.
    fn new_recording(&self) -> Result<(PathBuf, File)> {
        fs::create_dir_all(&self.out).with_context(|| format!("cannot make {}", self.out.display()))?;
        let names = std::iter::once("recording.jsonl".to_owned())
            .chain((2..).map(|number| format!("recording-{number}.jsonl")));
        let Some(path) = names.map(|name| self.out.join(name)).find(|path| !path.exists()) else {
            bail!("no free name")
        };
        let file = File::create_new(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok((path, file))
    }

    fn report(&self, findings: &Findings, settings: RunSettings, sides: [&str; 2]) -> Result<Verdict> {
        let differing: u64 = findings.groups.values().map(|group| group.count).sum();
        let mut lines = vec![format!("{} | {}: {} the same, {differing} different", sides[0], sides[1], findings.same)];
        lines.extend(
            (findings.not_repeatable > 0).then(|| format!("Left out: {} not repeatable", findings.not_repeatable)),
        );
        lines.extend(findings.known.iter().map(|(reason, number)| format!("Left out: {number} for {reason}")));
        let mut groups = Vec::new();
        for ((opcode, aspects), group) in &findings.groups {
            let (case, code) = (&group.smallest, inputs::from_words(&group.smallest.words));
            let path = self.out.join(format!("{}-{}.s", opcode.trim_matches(['(', ')']), files::digest(&code)));
            files::write(&path, case.assembly(settings, sides).as_bytes())?;
            lines.push(format!(
                "\n{opcode} differs in {} [{}]",
                aspects.join(", "),
                count(group.count, "input", "inputs")
            ));
            lines.extend(case.differences().iter().map(|[name, one, other]| format!("    {name}: {one} | {other}")));
            lines.push(format!(
                "    reproducer: {} ({})",
                path.display(),
                count(case.words.len(), "instruction", "instructions")
            ));
            groups.push(json!({
                "opcode": opcode,
                "differs_in": aspects,
                "count": group.count,
                "from": group.input,
                "smallest": inputs::to_hex(&code),
                "reproducer": path.to_string_lossy(),
            }));
        }
        let Findings { same, not_repeatable, known, .. } = findings;
        match self.json {
            true => terminal::say_json(
                &json!({"same": same, "not_repeatable": not_repeatable, "known": known, "groups": groups}),
            )?,
            false => say(lines.join("\n"))?,
        }
        Ok(if differing > 0 { Verdict::Found } else { Verdict::Clean })
    }
}
