//! Gives each edge a counter of its own: a function's entry, both ways out of `if`, `br_if` and `br_on_*`,
//! each of the [`Ways`] of a `br_table`, a `br` back to a loop, a throw, and a legacy handler.
//!
//! ```wat
//! br_if $label      ;; becomes
//!
//! if  (count taken)  br $label  end  (count not-taken)
//! ```
//!
//! Every cycle in the code passes a counter. That is what lets a run be stopped with no check in
//! its loops: the counters' pages are made read-only, and the next count traps. That takes
//! milliseconds, so an edge back to a loop also tests its count against a mask that the host may set.

use wasm_encoder::{BlockType, ValType};
use wasm_module::Ways;
use wasmparser::{BrTable, FrameKind, Operator, Result};

use crate::layout::{STOP_REASON, TOO_MANY_TURNS, TURN_MASK};
use crate::rewriter::{Original, Rewriter, Spare};

impl Rewriter<'_> {
    /// Adds one to an edge's counter, or to the one that nobody reads.
    pub fn count(&mut self, edge: Option<usize>) {
        self.add_to_counter(edge, 1);
    }

    fn add_to_counter(&mut self, edge: Option<usize>, amount: i32) {
        let layout = self.context.layout;
        let counter = self.context.helpers.scratch.at(edge.map_or(layout.idle_counter(), |edge| layout.counter(edge)));
        self.code().i32_const(0).i32_const(0).i32_load(counter).i32_const(amount).i32_add().i32_store(counter);
    }

    fn next_edge(&mut self) -> usize {
        let edge = self.branch_edges.as_mut().and_then(Iterator::next);
        self.output.edge_offsets.extend(edge.filter(|_| self.context.plan.locate_edges).zip(Some(self.offset)));
        edge.expect("the survey counted every edge")
    }

    fn count_next(&mut self) {
        let edge = self.next_edge();
        self.count(Some(edge));
    }

    /// Counts an edge back to a loop.
    fn count_turn(&mut self, edge: usize) {
        self.count(Some(edge));
        let plan = self.context.plan;
        // Only the build that screens is ever given a mask.
        if plan.interpreted || plan.comparisons {
            return;
        }
        let (scratch, counter) = (self.context.helpers.scratch, self.context.layout.counter(edge));
        self.code().i32_const(0).i32_load(scratch.at(counter));
        self.code().i32_const(0).i32_load(scratch.at(TURN_MASK)).i32_and().if_(BlockType::Empty);
        self.code().i32_const(0).i32_const(TOO_MANY_TURNS.into()).i32_store8(scratch.at(STOP_REASON));
        self.code().unreachable().end();
    }

    /// Counts the next edge, which leads to `label`.
    fn count_branch(&mut self, label: u32) {
        let edge = self.next_edge();
        if self.label_is_loop(label) { self.count_turn(edge) } else { self.count(Some(edge)) }
    }

    /// `enclosing` is the kind of block that the instruction stands in, or ends.
    pub fn count_before(&mut self, operator: &Operator<'_>, enclosing: Option<FrameKind>) -> Result<Original> {
        if self.branch_edges.is_none() {
            return Ok(Original::Keep);
        }
        match *operator {
            Operator::End if enclosing == Some(FrameKind::If) => {
                self.code().else_();
                self.count_next();
            }
            Operator::Br { relative_depth } if self.label_is_loop(relative_depth) => self.count_branch(relative_depth),
            Operator::Throw { .. } | Operator::ThrowRef | Operator::Rethrow { .. } => self.count_next(),
            Operator::BrOnNull { .. }
            | Operator::BrOnNonNull { .. }
            | Operator::BrOnCast { .. }
            | Operator::BrOnCastFail { .. } => {
                // Counting it as taken, and taking that back if it was not, needs no second test of the reference.
                self.presumed_edge = Some(self.next_edge());
                self.count(self.presumed_edge);
            }
            Operator::BrIf { relative_depth } => return Ok(self.count_br_if(relative_depth)),
            Operator::BrTable { ref targets } => return self.count_br_table(targets),
            _ => {}
        }
        Ok(Original::Keep)
    }

    pub fn count_after(&mut self, operator: &Operator<'_>) {
        if let Some(taken) = self.presumed_edge.take() {
            self.add_to_counter(Some(taken), -1);
            self.count_next();
        }
        match (operator, &self.branch_edges) {
            (Operator::If { .. } | Operator::Else | Operator::Catch { .. } | Operator::CatchAll, Some(_)) => {
                self.count_next()
            }
            (Operator::Loop { .. }, None) => self.count(None),
            _ => {}
        }
    }

    fn count_br_if(&mut self, label: u32) -> Original {
        if self.label_takes_values(label) {
            // The values cannot be reached from inside a new block, so only count there.
            let condition = self.spare(ValType::I32, Spare::Operand(0));
            self.code().local_tee(condition).if_(BlockType::Empty);
            self.count_branch(label);
            self.code().else_();
            self.count_next();
            self.code().end().local_get(condition);
            return Original::Keep;
        }
        let depth_inside = self.new_depth(label) + 1;
        if self.label_is_loop(label) {
            // The compiler lays out an `else` first, so going round again takes one jump and not two.
            let [taken, not_taken] = [self.next_edge(), self.next_edge()];
            self.code().i32_eqz().if_(BlockType::Empty).else_();
            self.count_turn(taken);
            self.code().br(depth_inside).end();
            self.count(Some(not_taken));
            return Original::Replaced;
        }
        self.code().if_(BlockType::Empty);
        self.count_next();
        self.code().br(depth_inside).end();
        self.count_next();
        Original::Replaced
    }

    /// Branches to a new block for each way, which counts and goes on to its label.
    fn count_br_table(&mut self, table: &BrTable<'_>) -> Result<Original> {
        let Ways { labels, of_case, default } = Ways::of(table)?;
        let only_count = self.label_takes_values(table.default());

        let index = self.spare(ValType::I32, Spare::Operand(0));
        self.code().local_set(index);
        for _ in 0..labels.len() + usize::from(only_count) {
            self.code().block(BlockType::Empty);
        }
        self.code().local_get(index).br_table(of_case, default);
        for (&label, blocks_open) in labels.iter().zip((0..labels.len() as u32).rev()) {
            self.code().end();
            self.count_branch(label);
            let depth = if only_count { blocks_open } else { self.new_depth(label) + blocks_open };
            self.code().br(depth);
        }
        if only_count {
            self.code().end().local_get(index);
            return Ok(Original::Keep);
        }
        Ok(Original::Replaced)
    }
}
