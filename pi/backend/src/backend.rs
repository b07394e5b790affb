//! A board behind `fuzz`, `run` and the bare shim.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use findings::files;
use pi_client::{PiTarget, Place, disassembly, inputs, mutator};
use pi_protocol::Run;
use shim_settings::Named;
use shim_target::coverage::CoverageMeter;
use shim_target::{
    ActiveChecks, Backend, Description, Diagnosis, FIRST_FREE_BYTE, InputShape, Reporter, Runner, ShimSetup, Target,
    Traits, Trial,
};

use crate::coverage::BehaviourMeter;
use crate::options::{BoardSettings, absolute};
use crate::{news, stored};

/// An input has run before AFL++'s clock starts, so only a stalled host could use this up.
const TIMEOUT: Duration = Duration::from_secs(60);

const MUTATOR_VARIABLE: &str = "AFL_CUSTOM_MUTATOR_LIBRARY";

impl Backend for BoardSettings {
    fn name(&self) -> String {
        self.connection.place.to_string()
    }

    fn open(&self) -> Result<Box<dyn Target>> {
        Ok(Box::new(self.target()))
    }

    fn runner(&self) -> Result<Box<dyn Runner>> {
        Ok(Box::new(BoardRunner(self.target())))
    }

    fn traits(&self) -> Traits {
        Traits { is_exclusive: true, input_unit: size_of::<u32>(), ..Traits::default() }
    }

    fn timeout(&self) -> Duration {
        TIMEOUT
    }

    fn seed(&self, _: &InputShape) -> Result<Option<Vec<u8>>> {
        let length = self.guidance.input_length.unwrap_or(inputs::DEFAULT_LENGTH);
        Ok(inputs::random(self.seed.unwrap_or(0).into(), length).next())
    }

    fn words(&self) -> Vec<OsString> {
        let defaults = Self::defaults(Place::Qemu).named();
        self.words_for(self.named().into_iter().filter(|option| !defaults.contains(option)))
    }

    fn variables(&self) -> Result<Vec<(String, OsString)>> {
        let mut variables = vec![("SHIM_TARGET".to_owned(), self.absolute_place().to_string().into())];
        variables.extend(self.named().iter().map(Named::variable));
        let cache = dirs::cache_dir().context("there is no cache folder for the mutator: set XDG_CACHE_HOME")?;
        variables.extend(afl_variables(&cache.join("afl-shim"))?);
        Ok(variables)
    }

    fn describe(&self) -> Result<Description> {
        stored::describe(self)
    }

    fn check_instances(&self, count: usize) -> Result<()> {
        ensure!(
            count == 1 || self.connection.place == Place::Qemu,
            "-j {count} is refused: {} is one device, which runs one input at a time",
            self.name()
        );
        ensure!(
            count == 1 || self.seed.is_none(),
            "--seed cannot make several instances repeatable: leave it or -j out"
        );
        ensure!(
            count == 1 || self.connection.emulator.card.is_none(),
            "-j {count} is refused: emulators cannot share a --card"
        );
        Ok(())
    }

    fn shim_setup(&self, version_folder: &Path) -> Result<ShimSetup> {
        let mut variables = afl_variables(version_folder)?;
        // For the mutator, which lives in afl-fuzz.
        variables.extend(
            self.guidance.input_length.map(|length| ("SHIM_INPUT_LENGTH".to_owned(), length.to_string().into())),
        );
        Ok(ShimSetup {
            arguments: self.words_for(self.named().into_iter()),
            variables,
            cutoff: Some(TIMEOUT),
            random_seed: self.seed,
        })
    }

    fn reporter(&self, instances: &[PathBuf]) -> Reporter {
        news::reporter(instances)
    }

    /// The zeros that `--input-length` adds are left out.
    fn input_listing(&self, input: &[u8]) -> Vec<String> {
        let fitted = self.guidance.fit(input);
        Run::new(self.run, &fitted)
            .words()
            .take(input.len().div_ceil(size_of::<u32>()))
            .map(disassembly::line)
            .collect()
    }

    fn coverage_meter(&self) -> Result<Box<dyn CoverageMeter>> {
        Ok(Box::new(BehaviourMeter::open(self)?))
    }
}

impl BoardSettings {
    fn target(&self) -> PiTarget {
        let mut connection = self.connection.clone();
        let instance = afl_bridge::instance_folder();
        if let Some(instance) = instance.clone() {
            connection.suspects = Some(instance.with_file_name(findings::layout::SUSPECTS));
            connection.notify = Arc::new(move |text| news::notify(&instance, text));
        }
        let mut target = PiTarget::new(connection, self.run, self.guidance, instance);
        // AFL++'s tools start shims that never get an input.
        target.opens_late = afl_bridge::under_afl();
        target
    }

    fn words_for(&self, options: impl Iterator<Item = Named>) -> Vec<OsString> {
        std::iter::once(self.name().into()).chain(options.filter_map(|option| option.flag())).collect()
    }
}

struct BoardRunner(PiTarget);

impl Runner for BoardRunner {
    fn target(&mut self) -> &mut dyn Target {
        &mut self.0
    }

    fn diagnose(&mut self, input: &[u8], _: Option<Duration>) -> Result<Diagnosis> {
        let (start, mut map) = (Instant::now(), Vec::new());
        let trial = Trial::run(&mut self.0, input, &mut map)?;
        let edges = map.iter().skip(FIRST_FREE_BYTE).filter(|count| **count != 0).count();
        Ok(Diagnosis { edges, ..Diagnosis::of(trial.outcome, start.elapsed()) })
    }

    fn checks(&self) -> ActiveChecks {
        ActiveChecks::default()
    }

    fn explains_clean_runs(&self) -> bool {
        false
    }

    fn detects(&self, _: &str) -> bool {
        true
    }
}

/// The variables that suit afl-fuzz to a board, with our mutator put in `folder`. The user's own values win.
fn afl_variables(folder: &Path) -> Result<Vec<(String, OsString)>> {
    // Every run costs time on the wire: trimming and the search for length fields gain nothing, and
    // three calibrations are enough.
    let mut ours =
        Vec::from(["AFL_DISABLE_TRIM", "AFL_FRAMESHIFT_DISABLE", "AFL_FAST_CAL"].map(|name| (name, "1".into())));
    if env::var_os(MUTATOR_VARIABLE).is_none() {
        let library: PathBuf = absolute(folder).join(format!("a64-mutator-{}.so", files::digest(mutator::LIBRARY)));
        files::write(&library, mutator::LIBRARY)?;
        ours.extend([(MUTATOR_VARIABLE, library.into()), ("AFL_CUSTOM_MUTATOR_ONLY", "1".into())]);
    }
    Ok(ours.into_iter().map(|(name, value)| (name.to_owned(), env::var_os(name).unwrap_or(value))).collect())
}
