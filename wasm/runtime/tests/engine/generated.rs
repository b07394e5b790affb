//! Differential tests on modules that wasm-smith generates from fixed seeds.

use arbitrary::Unstructured;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use shim_target::{Crash, Outcome, Target};
use wasm_analysis::AnalysedModule;
use wasm_analysis::sanitizer::fit;
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{CodeSection, Instruction, MemArg};
use wasm_harness::syntax::quoted;
use wasm_harness::{Checks, Harness, Options, Step};
use wasm_instrument::{InstrumentPlan, instrument};
use wasm_module::types::scalar_of;
use wasm_module::{Engine, Module};
use wasm_runtime::{WasmTarget, crashes};
use wasmparser::{ExternalKind, FunctionBody, Operator, ValType};

use crate::plain_engines::{Instrumented, Plain, Value, plain};
use crate::support::{
    BOTH_FORMS_OF_CHECKS, ENGINES, Ran, function, options, run, steps, try_start, try_start_imposing,
};

pub fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    TestRng::from_seed(RngAlgorithm::ChaCha, [seed.to_le_bytes(); 4].as_flattened()).fill_bytes(&mut bytes);
    bytes
}

/// What a generated module may use beyond what both engines have.
#[derive(Clone, Copy, PartialEq)]
enum Extra {
    Nothing,
    Exceptions,
    Memory64,
    Objects,
    Threads,
}

fn generate(seed: u64, extra: Extra, checks: Checks) -> Vec<u8> {
    use wasm_smith::{InstructionKind::*, InstructionKinds};
    let config = wasm_smith::Config {
        // Among all instructions, few are accesses.
        allowed_instructions: match extra {
            Extra::Memory64 => InstructionKinds::new(&[NumericInt, Memory, Table, Reference, Variable, Control]),
            Extra::Objects => InstructionKinds::new(&[Aggregate, Table, Reference, Variable, MemoryInt, Control]),
            Extra::Threads => InstructionKinds::new(&[NumericInt, Memory, Variable, Control]),
            _ if checks.any() => InstructionKinds::new(&[NumericInt, Memory, Variable, Parametric, Control]),
            _ => InstructionKinds::all(),
        },
        canonicalize_nans: true,
        export_everything: true,
        // Most modules trap at once otherwise, and half of them should get further.
        disallow_traps: seed.is_multiple_of(2),
        exceptions_enabled: extra == Extra::Exceptions,
        gc_enabled: extra == Extra::Objects,
        extended_const_enabled: extra != Extra::Objects,
        threads_enabled: extra == Extra::Threads,
        memory64_enabled: extra == Extra::Memory64,
        compact_imports_enabled: false,
        max_imports: 0,
        min_types: 3,
        min_funcs: 3,
        max_funcs: 8,
        max_instructions: 400,
        min_memories: 1,
        max_memories: 2,
        max_memory32_bytes: 8 << 16,
        max_memory64_bytes: 8 << 16,
        memory_max_size_required: true,
        max_tables: 2,
        max_table_elements: 50,
        table_max_size_required: true,
        max_data_segments: 3,
        max_element_segments: 3,
        ..wasm_smith::Config::default()
    };
    let bytes = random_bytes(seed, 1 << 14);
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&bytes)).unwrap();
    module.ensure_termination(300).unwrap();
    let binary = if checks.any() { rewrite(LowOffsets, &module.to_bytes()) } else { module.to_bytes() };
    match extra {
        Extra::Objects => rewrite(ShortArrays, &binary),
        Extra::Threads => rewrite(AtomicAccesses, &binary),
        _ => binary,
    }
}

fn rewrite(mut pass: impl Reencode<Error = std::convert::Infallible>, binary: &[u8]) -> Vec<u8> {
    let mut rewritten = wasm_encoder::Module::new();
    pass.parse_core_module(&mut rewritten, wasmparser::Parser::new(0), binary).unwrap();
    rewritten.finish()
}

/// Keeps the lengths of new arrays, which are spread over all numbers, to one byte.
struct ShortArrays;

impl Reencode for ShortArrays {
    type Error = std::convert::Infallible;

    /// Only for constant expressions.
    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, reencode::Error> {
        match operator {
            Operator::I32Const { value } => Ok(Instruction::I32Const(value & 0xff)),
            other => reencode::utils::instruction(self, other),
        }
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody<'_>) -> Result<(), reencode::Error> {
        let mut function = self.new_function_with_parsed_locals(&body)?;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            if matches!(operator, Operator::ArrayNew { .. } | Operator::ArrayNewDefault { .. }) {
                function.instructions().i32_const(0xff).i32_and();
            }
            function.instruction(&reencode::utils::instruction(self, operator)?);
        }
        code.function(&function);
        Ok(())
    }
}

/// Makes accesses atomic, which wasm-smith never does. Those of more than a byte are often unaligned.
struct AtomicAccesses;

impl Reencode for AtomicAccesses {
    type Error = std::convert::Infallible;

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody<'_>) -> Result<(), reencode::Error> {
        use Instruction::*;
        let mut function = self.new_function_with_parsed_locals(&body)?;
        for (place, operator) in body.get_operators_reader()?.into_iter().enumerate() {
            let aligned = |at: MemArg, align: u32| MemArg { offset: at.offset >> align << align, align, ..at };
            let replacement = match reencode::utils::instruction(self, operator?)? {
                I32Load(at) => vec![I32Const(-4), I32And, I32AtomicLoad(aligned(at, 2))],
                I64Load(at) => vec![I32Const(-8), I32And, I64Const(-3), I64AtomicRmwAdd(aligned(at, 3))],
                I32Load16U(at) => vec![I32Const(-2), I32And, I32Const(7), I32AtomicRmw16XchgU(aligned(at, 1))],
                I32Load8U(at) | I32Load8S(at) => vec![I32Const(256), I32Const(9), I32AtomicRmw8CmpxchgU(at)],
                I64Load8U(at) | I64Load8S(at) => vec![I64AtomicLoad8U(at)],
                I32Store8(at) if place % 2 == 0 => vec![I32AtomicStore8(at)],
                I32Store8(at) => vec![I32AtomicRmw8SubU(at), Drop],
                I64Store8(at) => vec![I64AtomicRmw8XorU(at), Drop],
                I32Store16(at) => vec![I32AtomicRmw16OrU(aligned(at, 1)), Drop],
                I64Store32(at) => vec![I64AtomicStore32(aligned(at, 2))],
                other => vec![other],
            };
            replacement.iter().for_each(|instruction| _ = function.instruction(instruction));
        }
        code.function(&function);
        Ok(())
    }
}

/// The plain engines give the bytes only of memories that are not shared. Their atomic instructions work on those too.
struct Unshared;

impl Reencode for Unshared {
    type Error = std::convert::Infallible;

    fn memory_type(&mut self, ty: wasmparser::MemoryType) -> Result<wasm_encoder::MemoryType, reencode::Error> {
        Ok(wasmparser::MemoryType { shared: false, ..ty }.into())
    }
}

/// Brings the offsets of accesses, which are spread over all memory, to either side of the null page's end.
struct LowOffsets;

impl Reencode for LowOffsets {
    type Error = std::convert::Infallible;

    fn mem_arg(&mut self, argument: wasmparser::MemArg) -> Result<MemArg, reencode::Error> {
        reencode::utils::mem_arg(self, wasmparser::MemArg { offset: argument.offset % 1500, ..argument })
    }
}

fn arguments(types: &[ValType], seed: u64) -> Vec<Value> {
    let words = random_bytes(seed, 8 * types.len());
    let value = |(ty, word): (&ValType, &[u8; 8])| {
        let bits = u64::from_le_bytes(*word) >> (word[0] % 64);
        match *ty {
            ValType::I32 => Value::I32(bits as i32),
            ValType::I64 => Value::I64(bits as i64),
            ValType::F32 => Value::F32(bits as u32),
            ValType::F64 => Value::F64(bits),
            ValType::V128 => Value::V128(u128::from(bits) * 0x1_0000_0001_0000_0001),
            ValType::FUNCREF => Value::Func { is_null: true },
            ValType::EXTERNREF => Value::Extern(None),
            ValType::Ref(_) => Value::OtherRef { is_null: true },
        }
    };
    types.iter().zip(words.as_chunks().0).map(value).collect()
}

fn state(runner: &mut dyn Plain, instance: usize, module: &AnalysedModule) -> (Vec<Value>, Vec<Vec<u8>>) {
    (
        module.named_exports(ExternalKind::Global).map(|(_, name)| runner.global(instance, name)).collect(),
        module.named_exports(ExternalKind::Memory).map(|(_, name)| runner.memory(instance, name).to_vec()).collect(),
    )
}

/// Gives the number of calls that returned.
fn compare_with_original(engine: Engine, seed: u64, extra: Extra, checks: Checks) -> usize {
    let binary = generate(seed, extra, checks);
    let mut module = AnalysedModule::new(Module::parse(binary.clone(), engine).unwrap());
    // No host marks the null page here, so every check runs and must pass.
    fit::impose(&mut module, checks);
    let runner = &mut *plain(engine);
    let plan = InstrumentPlan {
        comparisons: seed.is_multiple_of(5),
        coarse_marks: seed.is_multiple_of(7),
        ..Instrumented::plan(engine)
    };
    let binary = if extra == Extra::Threads { rewrite(Unshared, &binary) } else { binary };
    let (original, instrumented) = match (runner.instantiate(&binary), Instrumented::start(runner, &module, plan)) {
        (Ok(original), Ok(instrumented)) => (original, instrumented),
        (original, instrumented) => {
            assert_eq!(original.err(), instrumented.err(), "seed {seed}");
            return 0;
        }
    };
    let mut returned = 0;
    let takes_nulls =
        |&(id, _): &(usize, &str)| module.export_signature(id).params().iter().all(ValType::is_defaultable);
    for (id, name) in module.named_exports(ExternalKind::Func).filter(takes_nulls) {
        let arguments = arguments(module.export_signature(id).params(), seed + id as u64);
        let expected = runner.invoke(original, name, &arguments);
        assert_eq!(instrumented.invoke(runner, name, &arguments), expected, "seed {seed}");
        assert!(state(runner, instrumented.instance, &module) == state(runner, original, &module), "seed {seed}");
        returned += usize::from(expected.is_ok());
    }
    returned
}

fn observe(target: &mut WasmTarget, input: &[u8]) -> (Ran, [Vec<u8>; 2]) {
    (run(target, input), [0, 1].map(|memory| target.memory(memory).to_vec()))
}

/// Gives the outcomes of the runs that were compared.
fn compare_engines_and_histories(seed: u64, checks: Checks) -> Vec<Outcome> {
    let binary = generate(seed, Extra::Nothing, checks);
    let module = AnalysedModule::new(Module::parse(binary.clone(), Engine::Wasmi).unwrap());
    let is_typed =
        |&(id, _): &(usize, &str)| module.export_signature(id).params().iter().all(|&ty| scalar_of(ty).is_some());
    let size = |&(id, _): &(usize, &str)| module.body(module.exports[id].index).unwrap().range.len();
    let Some((_, name)) = module.named_exports(ExternalKind::Func).filter(is_typed).max_by_key(size) else {
        return Vec::new();
    };
    let start = |engine| try_start_imposing(&binary, &function(name), &options(engine), checks);
    let mut targets = match ENGINES.map(start) {
        [Ok(compiled), Ok(interpreted)] => [compiled, interpreted],
        [Err(_), Err(_)] => return Vec::new(),
        [compiled, interpreted] => panic!("seed {seed}: {:?} but {:?}", compiled.err(), interpreted.err()),
    };
    let mut unchecked = checks.any().then(|| try_start(&binary, &function(name), &options(Engine::Wasmi)).unwrap());
    let mut outcomes = Vec::new();
    for round in 0..4 {
        let input = random_bytes(seed + round, [0, 2, 9, 160][round as usize]);
        let [compiled, interpreted] = targets.each_mut().map(|target| {
            let observed = observe(target, &input);
            assert!(observed == observe(&mut target.duplicate().unwrap(), &input), "seed {seed}: history matters");
            observed
        });
        match (&compiled.0.outcome, &interpreted.0.outcome) {
            (Outcome::Crash(ours), Outcome::Crash(other)) if has_moved_site(&module, ours, other) => {
                assert_eq!((ours.kind, ours.stack[0].function), (other.kind, other.stack[0].function), "seed {seed}");
                assert_eq!(ours.stack[1..], other.stack[1..], "seed {seed}");
                let edges = targets[0].edge_count();
                assert_eq!(compiled.0.edge_counts(edges), interpreted.0.edge_counts(edges), "seed {seed}");
            }
            _ => assert_eq!(compiled.0, interpreted.0, "seed {seed}"),
        }
        assert!(compiled.1 == interpreted.1, "seed {seed}: the memories differ");
        if let Some(unchecked) = unchecked.as_mut().filter(|_| !is_null_access(&interpreted.0.outcome)) {
            let (ran, [main, _]) = observe(unchecked, &input);
            assert_eq!(ran, interpreted.0, "seed {seed}");
            assert!(main == interpreted.1[0], "seed {seed}: the checks changed the memory");
        }
        outcomes.push(interpreted.0.outcome);
    }
    outcomes
}

/// Whether Wasmtime knows only the function, or has merged a load into the access that follows it.
fn has_moved_site(module: &AnalysedModule, compiled: &Crash, interpreted: &Crash) -> bool {
    let Some((top, exact)) = compiled.stack.first().zip(interpreted.stack.first()) else {
        return false;
    };
    let body = module.body(top.function.unwrap()).unwrap();
    let operators = module.code(body).get_operators_reader().unwrap().into_iter_with_offsets();
    let next = operators.map(|operator| operator.unwrap().1 as u32).find(|&offset| offset > exact.offset.unwrap());
    body.range.start == top.offset.unwrap() as usize || compiled.kind == crashes::OUT_OF_BOUNDS && next == top.offset
}

fn is_null_access(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Crash(crash) if crash.kind == crashes::NULL_ACCESS)
}

/// Gives the outcomes of the runs that were compared.
fn compare_all(seeds: std::ops::Range<u64>, checks: impl Fn(u64) -> Checks) -> Vec<Outcome> {
    let count = seeds.end - seeds.start;
    wasm_runtime::with_large_stack(|| {
        for engine in ENGINES {
            let has_exceptions = |seed: u64| engine == Engine::Wasmtime && seed.is_multiple_of(3);
            let extra = |seed| if has_exceptions(seed) { Extra::Exceptions } else { Extra::Nothing };
            let returned: usize =
                seeds.clone().map(|seed| compare_with_original(engine, seed, extra(seed), checks(seed))).sum();
            assert!(returned as u64 > count / 3, "only {returned} calls returned on {engine}");
        }
        let outcomes: Vec<_> = seeds.flat_map(|seed| compare_engines_and_histories(seed, checks(seed))).collect();
        assert!(outcomes.len() as u64 > count / 2, "only {} runs were compared", outcomes.len());
        outcomes
    })
}

fn compare_sanitized(seeds: std::ops::Range<u64>) {
    // Whether a module may trap goes by the lowest bit.
    let outcomes = compare_all(seeds, |seed| BOTH_FORMS_OF_CHECKS[(seed / 2 % 2) as usize]);
    let caught = outcomes.iter().filter(|outcome| is_null_access(outcome)).count();
    assert!((4..outcomes.len() / 2).contains(&caught), "{caught} of {} runs were null accesses", outcomes.len());
}

#[test]
fn instrumenting_the_engine_and_the_history_change_nothing() {
    compare_all(0..150, |_| Checks::default());
}

#[test]
fn the_sanitizer_changes_nothing_but_to_report_null_accesses() {
    compare_sanitized(0..100);
}

/// Calls every export that takes only numbers, one after another.
fn calling_everything(binary: &[u8]) -> Harness {
    let module = AnalysedModule::new(Module::parse(binary.to_vec(), Engine::Wasmtime).unwrap());
    let calls = module.named_exports(ExternalKind::Func).filter_map(|(id, name)| {
        let cut = |&ty| Some(format!("@{}()", scalar_of(ty)?.name()));
        let arguments = module.export_signature(id).params().iter().map(cut).collect::<Option<Vec<_>>>()?;
        Some(Step::from(format!("{}({})", quoted(name), arguments.join(", "))))
    });
    Harness { call: calls.collect(), ..steps(&[], &[]) }
}

/// Gives how many parts were loaded.
fn compare_parts_with_whole(seed: u64) -> u64 {
    let extra = [Extra::Nothing, Extra::Exceptions, Extra::Memory64, Extra::Threads][(seed / 4 % 4) as usize];
    let checks = [Checks::default(), Checks::ALL][(seed / 2 % 2) as usize];
    let (binary, whole) = (generate(seed, extra, checks), options(Engine::Wasmtime));
    let start = |options| try_start_imposing(&binary, &calling_everything(&binary), &options, checks);
    let (mut in_parts, mut whole) = match (start(Options { most_code_at_once: 0, ..whole }), start(whole)) {
        (Ok(in_parts), Ok(whole)) => (in_parts, whole),
        (Err(_), Err(_)) => return 0,
        (in_parts, whole) => panic!("seed {seed}: {:?} but {:?}", in_parts.err(), whole.err()),
    };
    for (round, length) in (0..).zip([160, 9, 0, 160]) {
        let input = random_bytes(seed + round, length);
        let (ours, expected) = (observe(&mut in_parts, &input), observe(&mut whole, &input));
        assert_eq!(ours.0, expected.0, "seed {seed}");
        assert!(ours.1 == expected.1, "seed {seed}: the memories differ");
    }
    in_parts.code_loads().unwrap_or(0)
}

#[test]
fn compiling_in_parts_changes_nothing() {
    let loads: u64 = wasm_runtime::with_large_stack(|| (0..160).map(compare_parts_with_whole).sum());
    assert!(loads > 60, "only {loads} parts were loaded");
}

#[test]
#[ignore = "accept"]
fn nor_does_it_on_many_more_modules() {
    wasm_runtime::with_large_stack(|| (160..1500).for_each(|seed| _ = compare_parts_with_whole(seed)));
}

/// Gives whether there was a history to compare.
fn compare_history_on_wasmtime(seed: u64, extra: Extra, checks: Checks) -> bool {
    let binary = generate(seed, extra, checks);
    let harness = calling_everything(&binary);
    // Most modules that do not start have a segment out of bounds.
    let Ok(mut target) = try_start_imposing(&binary, &harness, &options(Engine::Wasmtime), checks) else {
        return false;
    };
    for (round, length) in (0..).zip([160, 9, 0, 160]) {
        let input = random_bytes(seed + round, length);
        let fresh = observe(&mut target.duplicate().unwrap(), &input);
        assert!(observe(&mut target, &input) == fresh, "seed {seed}: history matters");
    }
    true
}

fn compare_with_extra(extra: Extra, seeds: std::ops::Range<u64>) {
    let checks = |seed: u64| [Checks::default(), Checks::ALL][(seed / 2 % 2) as usize];
    let count = (seeds.end - seeds.start) as usize;
    wasm_runtime::with_large_stack(|| {
        let returned: usize =
            seeds.clone().map(|seed| compare_with_original(Engine::Wasmtime, seed, extra, checks(seed))).sum();
        let histories = seeds.filter(|&seed| compare_history_on_wasmtime(seed, extra, checks(seed))).count();
        assert!(returned > count / 4 && histories > count / 5, "{returned} calls returned, {histories} histories");
    });
}

#[test]
fn instrumenting_and_the_history_change_nothing_with_memory64() {
    compare_with_extra(Extra::Memory64, 0..80);
}

#[test]
fn instrumenting_and_the_history_change_nothing_with_objects() {
    compare_with_extra(Extra::Objects, 0..80);
}

#[test]
fn instrumenting_and_the_history_change_nothing_with_threads() {
    compare_with_extra(Extra::Threads, 0..80);
}

#[test]
#[ignore = "accept"]
fn nor_do_they_on_many_more_modules_with_memory64_objects_or_threads() {
    compare_with_extra(Extra::Threads, 80..500);
    compare_with_extra(Extra::Memory64, 80..500);
    compare_with_extra(Extra::Objects, 80..500);
}

#[test]
fn a_trap_in_an_instruction_that_lost_its_offset_keeps_its_function() {
    assert_eq!(wasm_runtime::with_large_stack(|| compare_engines_and_histories(895, Checks::default())).len(), 4);
}

#[test]
#[ignore = "accept"]
fn nor_do_they_on_many_more_modules() {
    compare_all(150..2000, |_| Checks::default());
}

#[test]
#[ignore = "accept"]
fn nor_does_the_sanitizer_on_many_more_modules() {
    compare_sanitized(100..600);
}

#[test]
fn a_damaged_module_is_refused_or_instrumented_to_a_valid_one() {
    let mut refused = 0;
    for seed in 0..100 {
        let binary = generate(seed, if seed % 4 == 0 { Extra::Objects } else { Extra::Exceptions }, Checks::default());
        for damage in random_bytes(seed, 3 * 40).as_chunks::<3>().0 {
            let mut binary = binary.clone();
            let at = usize::from(u16::from_le_bytes([damage[0], damage[1]])) % binary.len();
            binary[at] = damage[2];
            let plan = InstrumentPlan { comparisons: true, ..InstrumentPlan::new(&Options::default()) };
            match Module::parse(binary, Engine::Wasmtime)
                .map(AnalysedModule::new)
                .and_then(|module| instrument(&module, plan))
            {
                Ok((instrumented, _)) => drop(wasmparser::validate(&instrumented).unwrap()),
                Err(_) => refused += 1,
            }
        }
    }
    assert!((1000..4000).contains(&refused), "{refused} of 4000");
}
