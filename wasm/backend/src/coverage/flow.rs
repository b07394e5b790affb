//! From the counts of a function's edges to those of its instructions.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use wasm_module::Ways;
use wasmparser::{FunctionBody, Operator};

#[derive(Default)]
pub struct Flow {
    /// Where each stretch of code starts, and how often it ran.
    stretches: Vec<(u32, u64)>,
    /// In the order of their offsets.
    pub branches: Vec<Branch>,
}

/// An instruction with several ways out.
#[derive(Clone, Debug)]
pub struct Branch {
    pub offset: u32,
    /// How often it went each way. For a condition, true comes first.
    pub ways: Vec<u64>,
    /// For a condition, the offset at which each way goes on. A switch has none.
    pub targets: Option<[u32; 2]>,
}

impl Branch {
    pub fn times_reached(&self) -> u64 {
        self.ways.iter().sum()
    }

    /// Of a condition, where a way that it never went would lead.
    pub fn missed_target(&self) -> Option<u32> {
        self.targets?.get(self.ways.iter().position(|&count| count == 0)?).copied()
    }

    fn lead(&mut self, way: usize, target: u32) {
        self.targets.iter_mut().for_each(|targets| targets[way] = target);
    }

    pub fn went_one_way(&self) -> bool {
        self.ways.iter().filter(|&&count| count > 0).count() == 1
    }
}

/// A block, loop or `if` that is open.
#[derive(Default)]
struct Scope {
    /// How often something has branched to its label.
    arrivals: u64,
    loop_at: Option<u32>,
    /// The position of an `if` among the branches, until its second edge is met.
    open_branch: Option<usize>,
    /// The positions of the `br_if`s to its label.
    jumps: Vec<usize>,
}

impl Flow {
    /// `edges` has each branch edge's offset and count, as the instrumenter lists them.
    pub fn trace(body: &FunctionBody<'_>, calls: u64, edges: &[(u32, u64)]) -> Result<Self> {
        // How often each loop goes round is known only at its end.
        let mut rounds = HashMap::new();
        let first = Self::walk(body, calls, edges, &mut rounds)?;
        if rounds.is_empty() { Ok(first) } else { Self::walk(body, calls, edges, &mut rounds) }
    }

    pub fn count_at(&self, offset: u32) -> u64 {
        self.stretches[..self.stretches.partition_point(|&(start, _)| start <= offset)].last().map_or(0, |last| last.1)
    }

    pub fn branches_in(&self, offsets: Range<u32>) -> &[Branch] {
        let [start, end] = [offsets.start, offsets.end].map(|at| self.branches.partition_point(|one| one.offset < at));
        self.branches.get(start..end).unwrap_or_default()
    }

    fn walk(
        body: &FunctionBody<'_>,
        calls: u64,
        mut edges: &[(u32, u64)],
        rounds: &mut HashMap<u32, u64>,
    ) -> Result<Self> {
        let mut flow = Self { stretches: vec![(0, calls)], branches: Vec::new() };
        let mut scopes = vec![Scope::default()];
        let mut operators = body.get_operators_reader()?;
        while !operators.eof() {
            let (operator, offset) = operators.read_with_offset()?;
            let operator = wasm_module::operators::basic_control(operator);
            let (offset, next) = (offset as u32, operators.original_position() as u32);
            let own;
            (own, edges) = edges.split_at(edges.iter().take_while(|edge| edge.0 == offset).count());
            let ways: Vec<u64> = own.iter().map(|edge| edge.1).collect();
            let (first_way, mut running) = (ways.first().copied().unwrap_or(0), flow.count_at(offset));

            if let (Some(stretch @ (_, 0)), false) =
                (flow.stretches.last_mut(), matches!(operator, Operator::Else | Operator::End))
            {
                // No edge leads to the handler of an exception, but those that leave it show that it ran.
                stretch.1 = ways.iter().sum();
                running = stretch.1;
            }
            let mut branch_to = |label: u32, count: u64| {
                scopes.iter_mut().rev().nth(label as usize).into_iter().for_each(|scope| scope.arrivals += count);
            };
            let after = match operator {
                Operator::Block { .. } | Operator::TryTable { .. } => {
                    scopes.push(Scope::default());
                    continue;
                }
                Operator::Loop { .. } => {
                    scopes.push(Scope { loop_at: Some(offset), ..Scope::default() });
                    running + rounds.get(&offset).unwrap_or(&0)
                }
                Operator::If { .. } => {
                    scopes.push(Scope { open_branch: Some(flow.branches.len()), ..Scope::default() });
                    flow.branches.push(Branch { offset, ways, targets: Some([next; 2]) });
                    first_way
                }
                Operator::Else | Operator::End => {
                    let Some(mut scope) = scopes.pop() else { break };
                    if let Some(branch) = scope.open_branch.take() {
                        flow.branches[branch].ways.push(first_way);
                        flow.branches[branch].lead(1, next);
                    }
                    scope.jumps.iter().for_each(|&jump| flow.branches[jump].lead(0, scope.loop_at.unwrap_or(next)));
                    if let Some(start) = scope.loop_at {
                        rounds.extend(Some((start, scope.arrivals)).filter(|_| scope.arrivals > 0));
                        continue;
                    }
                    scope.arrivals += running;
                    if operator == Operator::End {
                        scope.arrivals + first_way
                    } else {
                        scopes.push(scope);
                        first_way
                    }
                }
                Operator::Br { relative_depth } => {
                    // A jump back to a loop has a counter of its own.
                    branch_to(relative_depth, ways.first().copied().unwrap_or(running));
                    0
                }
                Operator::BrIf { relative_depth } => {
                    branch_to(relative_depth, first_way);
                    let passed = ways.last().copied().unwrap_or(0);
                    if let Some(scope) = scopes.iter_mut().rev().nth(relative_depth as usize) {
                        scope.jumps.push(flow.branches.len());
                    }
                    flow.branches.push(Branch { offset, ways, targets: Some([next; 2]) });
                    passed
                }
                Operator::BrTable { targets } => {
                    Ways::of(&targets)?
                        .labels
                        .into_iter()
                        .zip(&ways)
                        .for_each(|(label, &count)| branch_to(label, count));
                    flow.branches.extend((ways.len() > 1).then_some(Branch { offset, ways, targets: None }));
                    0
                }
                Operator::Return
                | Operator::ReturnCall { .. }
                | Operator::ReturnCallIndirect { .. }
                | Operator::Unreachable
                | Operator::Throw { .. }
                | Operator::ThrowRef => 0,
                _ => continue,
            };
            flow.stretches.push((next, after));
        }
        Ok(flow)
    }
}
