//! Makes a program record its steps, by adding steps. One that is not traced stays as it is.

use wasm_harness::Value;

use crate::guest::Guest;
use crate::steps::program::{Action, Effect, Mark, Program, Shown};
use crate::trace::TraceEvent;

impl Program {
    pub fn add_tracing(&mut self) {
        for (actions, is_setup) in [(&mut self.setup, true), (&mut self.call, false)] {
            for mut action in std::mem::take(actions) {
                let shown = match &mut action.effect {
                    Effect::Call(..) => Shown::Results,
                    Effect::Compute(_, slot) => Shown::Slot(*slot.get_or_insert_with(|| {
                        self.number_slots += 1;
                        self.number_slots - 1
                    })),
                    _ => Shown::Nothing,
                };
                let mark = |mark| Action { text: String::new(), effect: Effect::Trace(mark) };
                let start = mark(Mark::Start { text: action.text.clone(), is_setup });
                actions.extend([start, action, mark(Mark::End(shown))]);
            }
        }
    }
}

impl Mark {
    #[cold]
    pub fn record(&self, guest: &mut dyn Guest, numbers: &[Value], call_results: &[Value]) {
        let Some(trace) = guest.host().build.bindings.trace.get() else {
            return;
        };
        let mut events = trace.events();
        let values = match self {
            Self::Start { text, is_setup } => {
                return events.push(TraceEvent::Step { text: text.clone(), is_setup: *is_setup, results: None });
            }
            Self::End(Shown::Nothing) => &[],
            Self::End(Shown::Results) => call_results,
            Self::End(Shown::Slot(slot)) => &numbers[*slot..=*slot],
        };
        if let Some(TraceEvent::Step { results, .. }) =
            events.iter_mut().rfind(|event| matches!(event, TraceEvent::Step { .. }))
        {
            *results = Some(values.iter().map(Value::to_string).collect());
        }
    }
}
