//! In what two results differ, and which differences are to be expected.

use pi_protocol::{Changed, Report};

use crate::armv8::{self, Status};
use crate::{Answer, explain};

pub const SYNDROME_DETAILS: &str = "details of an exception's syndrome or address";

/// Why QEMU and a board may rightly disagree about this word.
pub fn known_difference(word: u32) -> Option<&'static str> {
    match armv8::status(word) {
        Status::Crypto => Some("cryptographic instructions, which a Pi 4 lacks"),
        Status::Unpredictable => Some("encodings that the architecture leaves open"),
        Status::System => Some("system registers and operations"),
        Status::Valid if word & 0x3fc0_0000 == 0x0800_0000 => Some("exclusive stores, which may fail"),
        Status::Valid | Status::Unallocated => None,
    }
}

/// An input, and what each side made of it.
#[derive(Clone, Debug)]
pub struct Case {
    pub words: Vec<u32>,
    pub answers: [Answer<Report>; 2],
}

impl Case {
    fn reports(&self) -> impl Iterator<Item = &Report> {
        self.answers.iter().filter_map(|answer| match answer {
            Answer::Answered(report) => Some(report),
            Answer::Froze => None,
        })
    }

    /// None for a freeze or a breach, which no known difference excuses.
    pub(super) fn executed_words(&self) -> impl Iterator<Item = u32> {
        let is_grave = self.reports().filter(|report| report.breach.is_none()).count() < 2;
        let steps = self.reports().filter(move |_| !is_grave).flat_map(|report| &report.trace);
        steps.filter_map(|step| self.words.get(usize::from(step.slot)).copied())
    }

    /// The first instruction that the two sides traced differently; else the last of a reduced case.
    pub(super) fn culprit(&self, is_reduced: bool) -> Option<u32> {
        let mut traces = self.reports().map(|report| &report.trace);
        let pairs = traces.next().into_iter().flatten().zip(traces.next().into_iter().flatten());
        let parting = pairs.into_iter().find(|(one, other)| one != other && one.slot == other.slot);
        let last = self.words.last().filter(|_| is_reduced || self.words.len() == 1);
        parting.and_then(|(step, _)| self.words.get(usize::from(step.slot))).or(last).copied()
    }

    /// The kinds of thing that differ.
    pub(super) fn aspects(&self, strict: bool) -> Vec<&'static str> {
        let [Answer::Answered(one), Answer::Answered(other)] = &self.answers else {
            return Vec::from_iter((self.answers[0] != self.answers[1]).then_some("freeze"));
        };
        let outline =
            |report: &Report| (report.exception.map(|first| (first.class(), first.pc)), report.exception_count);
        let (a, b) = (&one.after, &other.after);
        let changed = Changed::between(a, b);
        let mut aspects: Vec<_> = changed.names().collect();
        for (differs, name) in [
            (outline(one) != outline(other) || strict && one.exception != other.exception, "exception"),
            ((one.ending, a.pc) != (other.ending, b.pc), "ending"),
            ((a.fpcr, a.fpsr) != (b.fpcr, b.fpsr), "floating-point status"),
            (a.pstate != b.pstate && (a.nzcv(), a.daif()) == (b.nzcv(), b.daif()), "mode"),
            (one.breach != other.breach, "breach"),
        ] {
            aspects.extend(differs.then_some(name));
        }
        if aspects.is_empty() && (one.trace != other.trace || one.pace_matters != other.pace_matters) {
            aspects.push("steps");
        }
        aspects
    }

    /// Each thing that differs, with its value on the two sides.
    pub fn differences(&self) -> Vec<[String; 3]> {
        let [one, other] = self.answers.each_ref().map(|answer| {
            let Answer::Answered(report) = answer else {
                return vec![("ending".to_owned(), "freeze".to_owned())];
            };
            let exception = report.exception.map(|first| format!("{} at {:#x}", explain::exception(&first), first.pc));
            let mut facts = vec![
                ("ending".to_owned(), report.ending.name().to_owned()),
                ("exception".to_owned(), exception.unwrap_or("none".to_owned())),
                ("exceptions".to_owned(), report.exception_count.to_string()),
                ("breach".to_owned(), report.breach.map_or("none".to_owned(), explain::breach)),
            ];
            facts.extend(explain::registers(&report.after));
            facts
        });
        one.into_iter()
            .zip(other)
            .filter(|(one, other)| one != other)
            .map(|((name, one), (_, other))| [name, one, other])
            .collect()
    }
}
