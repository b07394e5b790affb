//! Identifies a module's allocator: by its names where they tell the whole story, and else by a trial.
//!
//! Names are enough if nothing gets at the heap behind the back of the named functions. Any such function must
//! read the allocator's variables, which gives it away. What reads only a block's own header does not, and
//! [`super::allocator`] deals with that.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, bail, ensure};
use wasm_harness::{FAMILY, FunctionName, Harness, HeapFunction};
use wasmparser::{ExternalKind, ValType};

use crate::analysed::AnalysedModule;
use crate::call_graph::{CallGraph, Variable};
use crate::sanitizer::candidates::Candidates;
use crate::sanitizer::{allocator, stack};
use crate::sanitizer_facts::{Allocator, Design, Heap, Member};

/// Of Go, TinyGo, AssemblyScript and Boehm's collector.
const COLLECTORS: [&str; 7] =
    ["runtime.mallocgc", "runtime.alloc", "runtime.GC", "__new", "__collect", "__pin", "GC_malloc"];

/// An allocator starts with a pointer or two set. More of them are the work of earlier calls.
const MOST_VARIABLES_PRESET: usize = 3;

/// Runs candidates to find the allocator. The error says why none can be followed.
pub type Trial = fn(&Candidates<'_>) -> Result<Allocator, String>;

fn fits(member: HeapFunction, module: &AnalysedModule, function: u32) -> bool {
    let (_, params, results) = member.entry();
    let are_i32 = |types: &[ValType], count| types.len() == count && types.iter().all(|&ty| ty == ValType::I32);
    module.body(function).is_some() && {
        let signature = module.signature(function);
        are_i32(signature.params(), params) && are_i32(signature.results(), results)
    }
}

impl Heap {
    /// The inner error is the reason why this heap cannot be checked.
    pub fn identify(
        module: &AnalysedModule,
        graph: &CallGraph,
        harness: &Harness,
        trial: Trial,
    ) -> Result<Result<Self, String>> {
        if let Some((_, name)) = names(module).into_iter().find(|(_, name)| COLLECTORS.contains(name)) {
            return Ok(Err(format!("the module's heap is garbage-collected (it has `{name}`)")));
        }
        if module.memories.is_empty() {
            return Ok(Err("the module has no memory".to_owned()));
        }
        let named = match Self::by_names(module, graph, harness)? {
            Some(Ok(heap)) if heap.doubt.is_none() => return Ok(Ok(heap)),
            named => named,
        };
        Ok(match module.tried_allocator(|| trial(&Candidates { module, graph })) {
            Ok(allocator) => Ok(Self::open(allocator, graph)),
            Err(reason) => named.unwrap_or(Err(reason)),
        })
    }

    fn open(allocator: Allocator, graph: &CallGraph) -> Self {
        let allocating = leading_to(allocator.members.keys().copied(), graph);
        let internals = HashSet::new();
        Self {
            allocator,
            is_closed: false,
            internals,
            allocating,
            is_known_by_name: false,
            excuses_terminators: false,
            doubt: None,
        }
    }

    /// `None` if no function goes by the name of `malloc`.
    fn by_names(module: &AnalysedModule, graph: &CallGraph, harness: &Harness) -> Result<Option<Result<Self, String>>> {
        let mut members = BTreeMap::new();
        for (function, name) in names(module) {
            members.extend(
                HeapFunction::named(name).filter(|&one| fits(one, module, function)).map(|one| (function, one)),
            );
        }
        let by_usual_names = members.len();
        for (&member, name) in &harness.heap {
            members.insert(given_function(module, member, name)?, member);
        }
        if !members.values().any(|&member| member == HeapFunction::Malloc) {
            let allocator = harness.allocator.as_deref().and_then(|name| function_named(module, name.trim()));
            match allocator.filter(|&function| fits(HeapFunction::Malloc, module, function)) {
                Some(function) => members.insert(function, HeapFunction::Malloc),
                None => return Ok(None),
            };
        }
        let has_usual_names = members.len() == by_usual_names;
        Ok(Some(Self::around(members, module, graph, has_usual_names, !harness.heap.is_empty())))
    }

    fn around(
        mut members: BTreeMap<u32, HeapFunction>,
        module: &AnalysedModule,
        graph: &CallGraph,
        has_usual_names: bool,
        is_declared: bool,
    ) -> Result<Self, String> {
        members.retain(|&function, member| {
            *member != HeapFunction::Free || !allocator::ignores_its_argument(module, function)
        });
        // An exported `malloc` is often a shell around the one that the library itself calls.
        for (function, member) in members.clone() {
            if let Some(inner) = graph.get(function).forwards_to.filter(|&inner| fits(member, module, inner)) {
                members.entry(inner).or_insert(member);
            }
        }
        let callees_of = |wanted: &[HeapFunction]| {
            let start = members.iter().filter(|(_, member)| wanted.contains(member)).map(|(&function, _)| function);
            CallGraph::closure(start, |function| {
                graph.get(function).callees.iter().copied().filter(|&callee| !is_bystander(module, callee))
            })
        };
        let core = callees_of(&FAMILY.map(|(member, ..)| member));
        let variables = core.iter().flat_map(|&function| &graph.get(function).reads).copied();
        let variables: BTreeSet<_> = variables.filter(|&variable| may_change(module, variable)).collect();
        if variables.is_empty() && !has_usual_names {
            return Err("its allocator keeps no record of blocks, so it may always give the same one".to_owned());
        }
        if variables.iter().filter(|&&variable| is_preset(module, variable)).count() > MOST_VARIABLES_PRESET {
            return Err("the module starts with blocks in its heap, as after Wizer".to_owned());
        }

        let readers = graph.select(|function| !function.reads.is_disjoint(&variables));
        let mut internals = CallGraph::closure(readers, |function| match members.contains_key(&function) {
            true => Vec::new(),
            false => graph.get(function).callers.clone(),
        });
        let is_direct = |function: &u32| {
            let function = graph.get(*function);
            !function.reads.is_disjoint(&variables)
                || function
                    .callees
                    .iter()
                    .any(|callee| core.contains(callee) && !members.contains_key(callee) && internals.contains(callee))
        };
        if let Some(stranger) = internals.difference(&core).copied().filter(is_direct).min() {
            return Err(format!(
                "{} works on the heap and is not known as one of the malloc family (a harness's [heap] can name it)",
                describe(module, stranger)
            ));
        }
        internals.extend(members.keys());

        let allocating = leading_to(members.keys().copied(), graph);
        let mut neighbours = members.keys().flat_map(|&function| &graph.get(function).callers).chain(&internals);
        let is_known_by_name = has_usual_names
            && module.custom_section("name").is_some()
            && neighbours.all(|function| module.function_names.contains_key(function));

        let mallocs: Vec<u32> = members
            .iter()
            .filter(|(_, member)| **member == HeapFunction::Malloc)
            .map(|(&function, _)| function)
            .collect();
        let keepers = callees_of(&[HeapFunction::Malloc, HeapFunction::Free]);
        let design = Design::of(module, graph, &mallocs, &keepers, is_declared).ok_or(
            "the module has an allocator of its own, whose records any function may read \
             (if only the malloc family does, name them in a harness's [heap])",
        )?;
        let doubt = match design {
            _ if !is_known_by_name => Some("not all of the malloc family is known by name".to_owned()),
            Design::Bump => doubt_about_bump(module, graph, &keepers, &internals, &variables),
            _ => None,
        };
        let first = |wanted| members.iter().find(|(_, role)| **role == wanted).map(|(&function, _)| function);
        let (malloc, free) = (first(HeapFunction::Malloc), first(HeapFunction::Free));
        let members = members.into_iter().map(|(function, role)| (function, Member::new(role))).collect();
        let allocator = Allocator { design, members, malloc, free };
        Ok(Self {
            allocator,
            is_closed: true,
            internals,
            allocating,
            is_known_by_name,
            excuses_terminators: false,
            doubt,
        })
    }

    /// A heap with no blocks, which any function may use.
    pub fn empty(module: &AnalysedModule) -> Self {
        Self {
            allocator: Allocator { design: Design::Dlmalloc, members: BTreeMap::new(), malloc: None, free: None },
            is_closed: true,
            internals: HashSet::new(),
            allocating: (0..module.functions.len() as u32).collect(),
            is_known_by_name: true,
            excuses_terminators: false,
            doubt: None,
        }
    }
}

/// The functions from which one of `members` may be reached.
fn leading_to(members: impl Iterator<Item = u32>, graph: &CallGraph) -> HashSet<u32> {
    let start = members.chain(graph.select(|function| function.calls_unknown));
    CallGraph::closure(start, |function| graph.get(function).callers.clone())
}

/// `core` is `malloc`, `free` and what they call, and `variables` is what the allocator reads.
fn doubt_about_bump(
    module: &AnalysedModule,
    graph: &CallGraph,
    core: &HashSet<u32>,
    internals: &HashSet<u32>,
    variables: &BTreeSet<Variable>,
) -> Option<String> {
    let branches = |&function: &u32| module.body(function).is_some_and(|body| body.survey.branch_edges > 0);
    let mut outsiders = (0..module.functions.len() as u32).filter(|function| !internals.contains(function));
    if !stack::is_compiled(module) || variables.is_empty() {
        Some("the module may use the memory around its blocks".to_owned())
    } else if !core.iter().any(branches) {
        Some("its allocator never tests for room, so red zones may overrun its arena".to_owned())
    } else {
        let rewinder = outsiders.find(|&function| allocator::may_rewind(module, graph, function, variables))?;
        Some(format!("{} may rewind the allocator", describe(module, rewinder)))
    }
}

fn describe(module: &AnalysedModule, function: u32) -> String {
    let name = module.function_names.get(&function).map(|name| format!(" (`{}`)", name.escape_debug()));
    format!("function {function}{}", name.unwrap_or_default())
}

/// A function may have one name of its own, and others as an export or in the glue.
pub fn names(module: &AnalysedModule) -> Vec<(u32, &str)> {
    let exported = module.named_exports(ExternalKind::Func).map(|(id, name)| (module.exports[id].index, name));
    let own = module.function_names.iter().chain(&module.true_names).map(|(&function, name)| (function, name.as_str()));
    let mut names: Vec<_> = own.chain(exported).collect();
    names.sort_unstable();
    names
}

fn function_named(module: &AnalysedModule, name: &str) -> Option<u32> {
    module.find_function(name).map(|id| module.exports[id].index).or_else(|| module.function_named(name))
}

fn given_function(module: &AnalysedModule, member: HeapFunction, name: &FunctionName) -> Result<u32> {
    let member_name = member.name();
    let function = match name {
        FunctionName::Index(index) => *index,
        FunctionName::Name(name) => match function_named(module, name) {
            Some(function) => function,
            None => bail!("in [heap], {member_name} is `{}`, which is no function of the module", name.escape_debug()),
        },
    };
    ensure!(
        fits(member, module, function),
        "in [heap], {member_name} is function {function}, but the module defines none of that index and C's type"
    );
    Ok(function)
}

/// What an allocator calls to get memory or to complain, and others may call too.
fn is_bystander(module: &AnalysedModule, function: u32) -> bool {
    let is_shared = |name: &String| {
        name.contains("printf")
            || ["sbrk", "_sbrk64", "abort", "__assert_fail", "fputs", "puts"].contains(&name.as_str())
    };
    module.function_names.get(&function).is_some_and(is_shared)
}

fn may_change(module: &AnalysedModule, variable: Variable) -> bool {
    let Variable::Global(global) = variable else {
        return true;
    };
    let is_stack_pointer = module.stack_pointer.is_some_and(|id| module.exports[id].index == global);
    !is_stack_pointer && module.globals.get(global as usize).is_some_and(|ty| ty.mutable)
}

fn is_preset(module: &AnalysedModule, variable: Variable) -> bool {
    let Variable::Address(address) = variable else {
        return false;
    };
    module.data.iter().any(|segment| {
        let offset = segment.address.and_then(|start| address.checked_sub(start));
        let bytes = offset.and_then(|offset| module.bytes[segment.range.clone()].get(offset as usize..));
        bytes.is_some_and(|bytes| bytes.iter().take(4).any(|&byte| byte != 0))
    })
}
