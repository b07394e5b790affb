//! A report in words, and as JSON.

use pi_protocol::{Breach, CODE_ADDRESS, Changed, Ending, Exception, Report, Run, STEP_BUDGET, State, class};
use serde_json::{Map, Value, json};

use crate::{disassembly, inputs};

pub const FREEZE: &str = "the input silenced the board, and did so again after a restart";

/// Each register's name and value, in hex. `scratch` is the digest of the scratch page.
pub fn registers(state: &State) -> Vec<(String, String)> {
    let named = [
        ("sp", state.sp),
        ("pc", state.pc),
        ("nzcv", state.nzcv().into()),
        ("daif", state.daif().into()),
        ("pstate", state.pstate),
        ("fpcr", state.fpcr),
        ("fpsr", state.fpsr),
        ("scratch", state.scratch),
    ];
    let general = (0..).zip(state.x).map(|(number, x)| (format!("x{number}"), x.into()));
    let named = named.map(|(name, value)| (name.to_owned(), value.into()));
    let vectors = (0..)
        .zip(state.v)
        .map(|(number, [low, high])| (format!("v{number}"), u128::from(high) << 64 | u128::from(low)));
    let all = general.chain(named).chain(vectors);
    all.map(|(name, value): (_, u128)| (name, format!("{value:#x}"))).collect()
}

pub fn class_name(class: u8) -> &'static str {
    match class {
        class::UNDEFINED => "undefined instruction",
        class::WAIT => "trapped wait",
        0x03..=0x06 | 0x08 | 0x0c => "trapped coprocessor access",
        0x07 => "trapped floating point",
        class::ILLEGAL_STATE => "illegal execution state",
        class::SVC32 | class::SVC => "supervisor call",
        class::HVC => "hypervisor call",
        class::SMC => "secure monitor call",
        class::SYSTEM => "trapped system instruction",
        class::FETCH_ABORT | class::FETCH_ABORT_EL1 => "instruction abort",
        class::PC_ALIGNMENT => "misaligned PC",
        class::DATA_ABORT | class::DATA_ABORT_EL1 => "data abort",
        class::SP_ALIGNMENT => "misaligned SP",
        0x28 | 0x2c => "floating-point exception",
        class::SERROR => "system error",
        0x38 | class::BRK => "breakpoint",
        _ => "unknown exception",
    }
}

pub fn exception(exception: &Exception) -> String {
    let Exception { syndrome, address, .. } = *exception;
    let name = class_name(exception.class());
    let field = |low: u32, bits: u32| syndrome >> low & ((1 << bits) - 1);
    let cause = match field(0, 6) {
        0x00..=0x03 => "beyond the address size",
        0x04..=0x07 => "not mapped",
        0x0c..=0x0f => "not permitted",
        0x10 => "external abort",
        0x21 => "misaligned",
        _ => "another fault",
    };
    match exception.class() {
        class::DATA_ABORT | class::DATA_ABORT_EL1 => {
            let access = if field(6, 1) == 1 { "writing" } else { "reading" };
            format!("{name} {access} {address:#x}: {cause}")
        }
        class::FETCH_ABORT | class::FETCH_ABORT_EL1 => {
            format!("{name} fetching {address:#x}: {cause}")
        }
        class::SVC | class::HVC | class::SMC | class::BRK => format!("{name} {:#x}", field(0, 16)),
        class::SYSTEM => {
            let access = if field(0, 1) == 1 { "reading" } else { "writing" };
            let [op0, op1, crn, crm, op2] = [field(20, 2), field(14, 3), field(10, 4), field(1, 4), field(17, 3)];
            format!("{name} {access} S{op0}_{op1}_C{crn}_C{crm}_{op2}")
        }
        _ => name.to_owned(),
    }
}

pub fn breach(breach: Breach) -> String {
    let what = match breach {
        Breach::CodePage => "its read-only code page",
        Breach::GuardMemory => "memory beside its scratch page",
        Breach::TranslationTables => "its translation tables",
        Breach::ControlRegister => "a register that confines it",
    };
    format!("confinement was breached: the guest changed {what}")
}

fn ending(ending: Ending) -> String {
    match ending {
        Ending::Completed => "reached the end of the input".to_owned(),
        Ending::Faulted => "stopped at a faulting instruction".to_owned(),
        Ending::Strayed => "left the input".to_owned(),
        Ending::Preempted => format!("still running after {STEP_BUDGET} instructions"),
    }
}

/// What one executed instruction did: the class of its exception, and what it changed.
pub fn effect(class: Option<u8>, changed: Changed) -> String {
    let parts: Vec<_> = class.map(class_name).into_iter().chain(changed.names()).collect();
    if parts.is_empty() { "no change".to_owned() } else { parts.join(", ") }
}

/// What each word did, by slot. A word in a loop may have done several things.
fn effects(run: Run<'_>, report: &Report) -> Vec<Vec<String>> {
    let mut effects = vec![Vec::new(); run.words().len()];
    for step in &report.trace {
        if let Some(of_slot) = effects.get_mut(usize::from(step.slot)) {
            of_slot.push(effect(step.class, step.changed));
        }
    }
    effects
}

/// With `all`, the registers that did not change are shown too.
pub fn text(run: Run<'_>, report: &Report, all: bool) -> String {
    let mut lines = Vec::new();
    let addresses = (CODE_ADDRESS..).step_by(4);
    for ((word, address), effects) in run.words().zip(addresses).zip(effects(run, report)) {
        let effects = if effects.is_empty() { "not reached".to_owned() } else { effects.join("; ") };
        lines.push(format!("{address:#x}  {:<46}  {effects}", disassembly::line(word)));
    }
    lines.push(format!("\n{:8} {:>34}  after", "", "before"));
    let before = registers(run.settings.start.state());
    for ((name, before), (_, after)) in before.into_iter().zip(registers(&report.after)) {
        if all || before != after {
            let after = if before == after { "(same)" } else { &after };
            lines.push(format!("{name:8} {before:>34}  {after}"));
        }
    }
    lines.push(format!("\n{}: {}", report.ending.name(), ending(report.ending)));
    lines.push(match report.exception {
        None => "exception: none".to_owned(),
        Some(first) => format!(
            "exception: {}, at {:#x} (class {:#04x}, syndrome {:#010x}){}",
            exception(&first),
            first.pc,
            first.class(),
            first.syndrome,
            match report.exception_count - 1 {
                0 => String::new(),
                more => format!(", and {more} more"),
            }
        ),
    });
    if report.pace_matters {
        lines.push("note: one instruction at a time, the result was different".to_owned());
    }
    lines.extend(report.breach.map(breach));
    lines.join("\n")
}

pub fn state_json(state: &State) -> Map<String, Value> {
    registers(state).into_iter().map(|(name, value)| (name, value.into())).collect()
}

pub fn json(run: Run<'_>, report: &Report) -> Value {
    let instructions: Vec<_> = (run.words().zip(effects(run, report)))
        .map(|(word, effects)| {
            json!({"word": format!("{word:#010x}"), "text": disassembly::text(word), "effects": effects})
        })
        .collect();
    json!({
        "input": inputs::to_hex(run.code),
        "instructions": instructions,
        "before": state_json(run.settings.start.state()),
        "after": state_json(&report.after),
        "ending": report.ending.name(),
        "exception": report.exception.map(|first| json!({
            "class": format!("{:#04x}", first.class()),
            "syndrome": format!("{:#010x}", first.syndrome),
            "pc": format!("{:#x}", first.pc),
            "address": first.has_address().then(|| format!("{:#x}", first.address)),
            "description": exception(&first),
        })),
        "exceptions": report.exception_count,
        "pace_matters": report.pace_matters,
        "breach": report.breach.map(breach),
    })
}
