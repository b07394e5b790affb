//! Goes through a package's entry points and ways to start, until some call works on the seeds.

use std::cmp::Reverse;
use std::collections::VecDeque;

use anyhow::{Result, anyhow};
use shim_target::text::count;

use crate::inspect::package::calls::CallSearch;
use crate::inspect::package::declarations::Declarations;
use crate::inspect::package::draft::{Setup, fuzz_function};
use crate::inspect::package::layout::Package;
use crate::inspect::package::setups::starting_calls;
use crate::inspect::package::workbench::{Member, MemberKind, Workbench, start_harness};
use crate::inspect::score::{Attempt, Flaw, Score};
use crate::script_text::comment;

/// Each set-up loads the package afresh.
const MOST_SETUPS: usize = 40;
/// Such as `init()` and then `createParser()`.
const MOST_STARTING_CALLS: usize = 2;
/// As in `pkg.Document.parse`.
const MEMBER_DEPTH: usize = 2;
const MOST_RUNNERS_UP: usize = 4;
/// A call that reaches less than this share of what the best does is no runner-up.
const RUNNER_UP_PERCENT: usize = 25;
const FALLBACK_PERCENT: usize = 75;
const MOST_FAILURES_SHOWN: usize = 5;

/// The text of a harness that runs in the current folder. The error says why there is none.
pub fn draft_harness(package: &Package, seeds: &[Vec<u8>]) -> Result<String> {
    let declarations = Declarations::new(&package.declarations);
    let mut search = Search { package, declarations, seeds, failures: Vec::new(), fallback: None };
    for entry in &package.entries {
        let setup =
            Setup { specifier: entry.specifier.clone(), is_for_browsers: entry.is_for_browsers, steps: Vec::new() };
        if let Some(harness) = search.try_entry(setup) {
            return Ok(harness);
        }
    }
    if let Some((harness, _)) = search.fallback {
        return Ok(harness);
    }
    let mut failures = search.failures;
    failures.sort_by_key(|(is_likely, flaw, _)| Reverse((*is_likely, flaw.weight())));
    let mut seen = std::collections::BTreeSet::new();
    let lines = failures.iter().filter(|(.., call)| seen.insert(call)).take(MOST_FAILURES_SHOWN);
    let lines: String = lines.map(|(_, flaw, call)| format!("\n  {call}: {flaw}")).collect();
    Err(anyhow!(
        "found no call of {} that feeds the seeds to a WebAssembly module. \
         Write a file that exports `fuzz(data)`, from an example in the package's README{lines}",
        package.name
    ))
}

struct Search<'a> {
    package: &'a Package,
    declarations: Declarations,
    seeds: &'a [Vec<u8>],
    failures: Vec<(bool, Flaw, String)>,
    /// A harness that fetches its module, or leaves loading it to the first call. It may not run on Node.
    fallback: Option<(String, Score)>,
}

impl Search<'_> {
    /// Tries the shortest set-ups first.
    fn try_entry(&mut self, plain: Setup) -> Option<String> {
        let mut waiting = VecDeque::from([(plain, 0)]);
        for _ in 0..MOST_SETUPS {
            let (setup, calls_made) = waiting.pop_front()?;
            tracing::debug!("{}: {:?}", setup.specifier, setup.steps);
            let (setup, mut bench, members) = match start(setup.clone()) {
                Ok(started) => started,
                Err(error) => {
                    let what = setup.steps.last().cloned().unwrap_or_else(|| format!("import {}", setup.specifier));
                    tracing::debug!("{error:#}");
                    self.failures.push((calls_made == 0, Flaw::of_error(&error), what));
                    continue;
                }
            };
            if bench.starts_with_module {
                // The same function with other arguments would start the package no better.
                waiting.retain(|(other, _)| !other.differs_only_in_arguments(&setup));
            }
            let (declarations, seeds, failures) = (&self.declarations, self.seeds, &mut self.failures);
            let calls = CallSearch { bench: &mut bench, declarations, seeds, failures }.working_calls(&members);
            match self.best_harness(&setup, &mut bench, calls) {
                Some(found) if !bench.starts_with_module => _ = self.fallback.get_or_insert(found),
                Some((harness, score))
                    if self.fallback.as_ref().is_none_or(|(_, best)| score.comes_near(*best, FALLBACK_PERCENT)) =>
                {
                    return Some(harness);
                }
                _ => {}
            }
            if calls_made < MOST_STARTING_CALLS {
                let calls = starting_calls(self.package, &self.declarations, &setup, &members);
                waiting.extend(calls.into_iter().flatten().map(|call| (setup.then(call), calls_made + 1)));
            }
        }
        None
    }

    fn try_text(&self, harness: &str) -> Result<(), Flaw> {
        let mut runner = start_harness(harness).map_err(|error| Flaw::of_error(&error))?;
        let mut attempt = Attempt { runner: &mut runner, prefix: &[] };
        attempt.score(self.seeds).and_then(|_| attempt.vet(self.seeds))
    }

    fn best_harness(
        &mut self,
        setup: &Setup,
        bench: &mut Workbench,
        calls: Vec<(String, Score)>,
    ) -> Option<(String, Score)> {
        let mut sound: Vec<(bool, String, Score)> = Vec::new();
        for (call, score) in calls {
            if sound.first().is_some_and(|(_, _, best)| !score.comes_near(*best, RUNNER_UP_PERCENT)) {
                continue;
            }
            // A real harness forgoes a check that its glue fails for any input, which the workbench cannot know.
            let by_itself = |_| self.try_text(&setup.harness(&fuzz_function(&call, true, &[]), false));
            match bench.vet(&call, self.seeds).or_else(by_itself) {
                Ok(()) => {
                    sound.push((bench.gives_promise(&call, &self.seeds[0]) || call.starts_with("(await"), call, score))
                }
                Err(flaw) => self.failures.push((true, flaw, call)),
            }
            if sound.len() > MOST_RUNNERS_UP {
                break;
            }
        }
        // The text that is printed must itself have run.
        for (position, (is_async, call, score)) in sound.iter().enumerate() {
            let runners_up = sound[position + 1..].iter().map(|(is_async, call, score)| {
                (format!("{}{call}", if *is_async { "await " } else { "" }), score.to_string())
            });
            let text = setup.harness(&fuzz_function(call, *is_async, &Vec::from_iter(runners_up)), false);
            match self.try_text(&text) {
                Ok(()) => {
                    let seeds = count(self.seeds.len(), "seed", "seeds");
                    let heading =
                        format!("The call of {} that covers most, tried on {seeds}: {score}.", self.package.name);
                    return Some((format!("{}\n{text}", comment(&heading)), *score));
                }
                Err(flaw) => self.failures.push((true, flaw, call.clone())),
            }
        }
        None
    }
}

/// Adds a step for a promise such as `ready`, which Node needs even where we get by without it.
fn start(setup: Setup) -> Result<(Setup, Workbench, Vec<Member>)> {
    let list = |setup: Setup| -> Result<_> {
        let mut bench = Workbench::start(&setup)?;
        let members = setup.roots().iter().flat_map(|root| bench.members(root, MEMBER_DEPTH, &[])).collect::<Vec<_>>();
        Ok((setup, bench, members))
    };
    let (setup, bench, members) = list(setup)?;
    let promise = members.iter().find(|member| member.kind == MemberKind::Promise).filter(|_| setup.steps.is_empty());
    let waiting = promise.and_then(|promise| list(setup.then(promise.path.clone())).ok());
    Ok(waiting.unwrap_or((setup, bench, members)))
}
