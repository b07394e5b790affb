//! What the code does around each call of an import, which often gives the import away.

use std::collections::{HashMap, HashSet};

use wasm_module::operators::operators;
use wasm_wasi::CURRENT_DIRECTORY;
use wasmparser::Operator::{self, *};

use crate::analysed::AnalysedModule;
use crate::toolchain::runtime;

/// The instructions around a call that are looked at.
const WINDOW: usize = 12;
/// The instructions that the C library has around a system call, at most.
const WRAPPER: usize = 120;
/// musl adds this to the flags of every `open`. The others are its modes, and `O_CLOEXEC`.
const LARGE_FILE: i32 = 0x8000;
const OTHER_OPEN_FLAGS: i32 = 0x8_0fff;

pub struct Site {
    pub caller: u32,
    /// `unreachable` follows.
    pub never_returns: bool,
    /// It is all that the caller does.
    pub is_alone: bool,
    /// The last arguments, as far as they are constants, from the last backwards.
    pub constants: Vec<i32>,
    /// A global is read straight after it.
    pub takes_second_result: bool,
    /// Its arguments are constants, and nothing else comes between it and a branch.
    pub opens_block: bool,
    /// The flag of `setThrew` is read next, or was set to something other than a constant before.
    pub checks_threw: bool,
    pub follows_set_threw: bool,
    /// Its result is tested for the range of negated error numbers.
    pub checks_errno: bool,
    /// Its arguments include `AT_FDCWD` and `O_LARGEFILE`.
    pub opens_file: bool,
    pub follows_memory_size: bool,
    /// It is made only for a length of some hundred bytes or more.
    pub follows_length_test: bool,
}

/// What a function that calls an import does besides.
pub struct Caller {
    /// The offsets of its 32-bit loads.
    pub fields: HashSet<u64>,
    /// It is short, and tests some result for the range of negated error numbers.
    pub wraps_system_call: bool,
    /// In order.
    pub imports: Vec<u32>,
}

#[derive(Default)]
pub struct CallSites {
    /// By import.
    pub sites: Vec<Vec<Site>>,
    pub callers: HashMap<u32, Caller>,
    /// The functions of the module's own after whose calls the flag of `setThrew` is read.
    pub invoke_wrappers: HashSet<u32>,
}

impl CallSites {
    pub fn of(module: &AnalysedModule, set_threw: Option<(u32, u64)>) -> Self {
        let imported = module.imported_function_count();
        let mut all = Self { sites: (0..imported).map(|_| Vec::new()).collect(), ..Self::default() };
        let mut code = Vec::new();
        for (caller, body) in (imported..).zip(&module.bodies) {
            code.clear();
            code.extend(operators(module, body));
            for (at, operator) in code.iter().enumerate() {
                let &Call { function_index: callee } = operator else { continue };
                let before = &code[at.saturating_sub(WINDOW)..at];
                let after = &code[at + 1..code.len().min(at + 1 + WINDOW)];
                if callee < imported {
                    all.sites[callee as usize].push(Site::new(module, caller, callee, before, after, set_threw));
                    let describe = || Caller {
                        fields: code.iter().filter_map(loaded_field).collect(),
                        wraps_system_call: code.len() <= WRAPPER && code.iter().any(|it| checks_errno(module, it)),
                        imports: Vec::new(),
                    };
                    all.callers.entry(caller).or_insert_with(describe).imports.push(callee);
                } else if set_threw.is_some_and(|(_, flag)| reads_flag(after, flag)) {
                    all.invoke_wrappers.insert(callee);
                }
            }
        }
        all
    }
}

impl Site {
    fn new(
        module: &AnalysedModule,
        caller: u32,
        import: u32,
        before: &[Operator<'_>],
        after: &[Operator<'_>],
        set_threw: Option<(u32, u64)>,
    ) -> Self {
        let parameters = module.signature(import).params().len();
        let constant = |operator: &Operator<'_>| if let I32Const { value } = *operator { Some(value) } else { None };
        let constants: Vec<i32> = before.iter().rev().take(parameters).map_while(constant).collect();
        let before_constants = before.iter().rev().nth(constants.len());
        let never_returns = after.first() == Some(&Unreachable);
        Self {
            caller,
            never_returns,
            is_alone: never_returns && before.is_empty(),
            takes_second_result: matches!(after, [GlobalGet { .. }, ..] | [LocalSet { .. }, GlobalGet { .. }, ..]),
            opens_block: constants.len() == parameters
                && matches!(before_constants, Some(End | Else | If { .. } | BrIf { .. })),
            checks_threw: set_threw.is_some_and(|(_, flag)| reads_flag(after, flag)),
            follows_set_threw: set_threw.is_some_and(|(function, flag)| match before {
                [.., Call { function_index }] => *function_index == function,
                // Inlined into `longjmp`, it is how that starts.
                [.., I32Store { .. }, End] => {
                    let start = runtime::opening(module, caller, 3);
                    (0..start.len()).any(|at| loads(&start[at..], flag))
                }
                _ => false,
            }),
            checks_errno: after.first().is_some_and(|next| checks_errno(module, next))
                || after.iter().take(4).any(is_errno_bound),
            constants,
            opens_file: before.contains(&I32Const { value: CURRENT_DIRECTORY })
                && before.iter().filter_map(constant).any(|flags| flags & !OTHER_OPEN_FLAGS == LARGE_FILE),
            follows_memory_size: before.iter().any(|operator| matches!(operator, MemorySize { .. })),
            follows_length_test: before.windows(2).any(|pair| {
                matches!(
                    pair,
                    [I32Const { value: 512 | 8192 }, I32GeU | I32LtU] | [I32Const { value: 511 | 8191 }, I32GtU]
                )
            }),
        }
    }
}

fn is_errno_bound(operator: &Operator<'_>) -> bool {
    matches!(operator, I32Const { value: -4095 | -4096 })
}

/// Whether this is musl's `__syscall_ret`, called or inlined.
fn checks_errno(module: &AnalysedModule, operator: &Operator<'_>) -> bool {
    let &Call { function_index } = operator else {
        return is_errno_bound(operator);
    };
    module.body(function_index).is_some_and(|body| operators(module, body).take(4).any(|it| is_errno_bound(&it)))
}

fn loaded_field(operator: &Operator<'_>) -> Option<u64> {
    if let I32Load { memarg } = operator { Some(memarg.offset) } else { None }
}

/// Whether `code` starts by loading from `address`.
fn loads(code: &[Operator<'_>], address: u64) -> bool {
    matches!(code, [I32Const { value }, I32Load { memarg }, ..] if *value as u64 == address.wrapping_sub(memarg.offset))
}

fn reads_flag(after: &[Operator<'_>], flag: u64) -> bool {
    let is_straight = |it: &&Operator<'_>| !matches!(it, Call { .. } | CallIndirect { .. } | I32Store { .. } | End);
    (0..after.iter().take_while(is_straight).count()).any(|at| loads(&after[at..], flag))
}
