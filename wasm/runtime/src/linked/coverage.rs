//! Reads the counters and the comparisons of all instances after a run.

use shim_target::{Comparison, ComparisonSink, Outcome, RAN_BYTE, Screened, SeenCoverage};
use wasm_instrument::comparison_log;
use wasm_instrument::layout::{COUNTER_GROUP, TOO_MANY_TURNS};

use crate::linked::build::Purpose;
use crate::linked::items::InstanceId;
use crate::linked::placement::MapPart;
use crate::linked::state::{Linked, State};
use crate::state::counters;
use crate::state::coverage::{self, FIRST_EDGE_BYTE};

impl Linked<'_> {
    /// Moves the run's coverage into `map`.
    pub fn publish(&mut self, outcome: &Outcome, map: &mut [u8]) {
        self.publish_edges(map);
        map[RAN_BYTE] = 1;
        if let Outcome::Crash(crash) = outcome {
            map[coverage::crash_byte(crash.site)] = 1;
        }
    }

    fn publish_edges(&mut self, map: &mut [u8]) {
        for place in 0..self.state().live.len() {
            let id = self.state().live[place];
            let Some(part) = self.part_of(id) else { continue };
            self.with_counters(id, |counts, state| {
                let record = &state.instances[id.index()];
                let edges = record.module.edges();
                counters::enter_resumed(counts, edges, &record.paused_in);
                let whole = part.start..FIRST_EDGE_BYTE + part.start + edges.count.next_multiple_of(COUNTER_GROUP);
                if let Some(map) = map.get_mut(whole) {
                    return counters::publish(counts, edges, map);
                }
                let mut own = vec![0; coverage::map_size(edges)];
                counters::publish(counts, edges, &mut own);
                for (edge, &count) in own[FIRST_EDGE_BYTE..].iter().enumerate().filter(|(_, count)| **count != 0) {
                    map[part.byte_of(edge)] |= count;
                }
            });
        }
        self.state().is_coverage_read = true;
    }

    /// As `SeenCoverage::most_turns`, until the next reset.
    pub fn limit_turns(&mut self, most: u32) {
        let State { live, instances, .. } = self.state();
        live.iter().for_each(|id| instances[id.index()].host.scratch.limit_turns(most));
    }

    /// What `Target::run_screened` is to say of the run that has just ended. `None` if its coverage was new, and has been
    /// thrown away: that is so seldom that a second run costs less than keeping the counts would.
    pub fn screened(&mut self, outcome: Outcome, seen: &SeenCoverage, map: &mut [u8]) -> Option<Screened> {
        if outcome.is_finding() {
            self.publish(&outcome, map);
            let State { live, instances, .. } = self.state();
            let is_cut_off = live.iter().any(|id| instances[id.index()].host.scratch.stop_reason() == TOO_MANY_TURNS);
            return Some(if is_cut_off { Screened::CutOff } else { Screened::Notable(outcome) });
        }
        (!self.has_news(seen)).then(|| Screened::with_no_news(outcome))
    }

    /// Throws the coverage away, and says whether it was new.
    pub fn has_news(&mut self, seen: &SeenCoverage) -> bool {
        let State { live, instances, .. } = self.state();
        let mut with_code = live.iter().copied().filter(|id| instances[id.index()].module.has_code());
        let only = with_code.next().filter(|_| with_code.next().is_none());
        let is_new = match only.and_then(|id| Some((id, self.part_of(id).filter(|part| part.is_own)?))) {
            Some((id, part)) => self.with_counters(id, |counts, state| {
                state.is_coverage_read = true;
                let record = &state.instances[id.index()];
                counters::enter_resumed(counts, record.module.edges(), &record.paused_in);
                counters::clear_and_compare(counts, record.module.edges(), seen, part.start)
            }),
            None => self.has_news_when_merged(seen),
        };
        is_new || seen.is_new_count(RAN_BYTE, 1)
    }

    /// Several instances may count in one byte, and a run's breadth is that of them all.
    fn has_news_when_merged(&mut self, seen: &SeenCoverage) -> bool {
        let mut map = std::mem::take(&mut self.state().spare_map);
        map.resize(self.state().shared.map_size(), 0);
        self.publish_edges(&mut map);
        let is_new = counters::clear_map_and_compare(&mut map, seen);
        self.state().spare_map = map;
        is_new
    }

    /// Reports the comparisons of the latest run, in a store that logs them.
    pub fn report_comparisons(&mut self, sink: &mut dyn ComparisonSink) {
        /// Keeps the sites of different modules apart.
        struct Shifted<'a>(&'a mut dyn ComparisonSink, u32);
        impl ComparisonSink for Shifted<'_> {
            fn record(&mut self, site: u32, comparison: Comparison<'_>) {
                self.0.record(site.wrapping_add(self.1), comparison);
            }
        }
        let State { live, instances, .. } = self.state();
        for id in live {
            let record = &mut instances[id.index()];
            let mut sink = Shifted(sink, u32::from(record.module.hash as u16));
            let switches = &record.module.build.instrumented.notes().switches;
            record.host.scratch.take_log(|log| comparison_log::replay(log, switches, &mut sink));
        }
    }

    /// How often the latest run took each edge of a module's newest instance. Ask before its coverage is read.
    pub fn edge_counts(&mut self, name: &str) -> Vec<u32> {
        let State { live, instances, .. } = self.state();
        let id = live.iter().copied().rfind(|id| instances[id.index()].module.name == name);
        id.map(|id| self.with_counters(id, |counts, _| counts.to_vec())).unwrap_or_default()
    }

    /// Call it at the snapshot, before the counters of set-up are cleared.
    pub(super) fn note_paused_functions(&mut self, id: InstanceId) {
        if self.state().paused_in_calls > 0 && self.module_of(id).has_code() {
            self.with_counters(id, |counts, state| {
                let record = &mut state.instances[id.index()];
                record.paused_in = counters::entered(counts, record.module.edges());
            });
        }
    }

    /// Clears what nobody has read of an instance's counters and comparisons.
    pub(super) fn clear_feedback(&mut self, id: InstanceId) {
        let state = self.state();
        let (purpose, record) = (state.compiler.purpose, &mut state.instances[id.index()]);
        if purpose == Purpose::Comparing {
            record.host.scratch.take_log(|_| {});
        }
        if purpose != Purpose::Checked && record.module.has_code() && !state.is_coverage_read {
            self.with_counters(id, |counts, _| counts.fill(0));
        }
    }

    /// `None` for an instance with no code.
    fn part_of(&mut self, id: InstanceId) -> Option<MapPart> {
        let State { instances, shared, .. } = self.state();
        let record = &mut instances[id.index()];
        record.module.has_code().then(|| *record.part.get_or_insert_with(|| shared.part(&record.module)))
    }
}
