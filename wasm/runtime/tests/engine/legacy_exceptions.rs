//! Legacy exception handling, against a small interpreter of its rules. Neither wasm-smith nor the spec suite has it.

use shim_target::Outcome;
use wasm_harness::{Checks, Options};
use wasm_module::Engine;

use crate::generated::random_bytes;
use crate::support::{function, options, run, start, try_start_imposing, words};

/// Tags 0 and 1 carry an i32. Every statement leaves the stack as it finds it.
enum Statement {
    Note(u8),
    Throw {
        tag: u8,
        payload: u8,
    },
    Rethrow(usize),
    Branch(usize),
    /// To the first label if this bit of the input is clear, and else to the second.
    Switch(u8, [usize; 2]),
    BranchIf(u8, usize),
    If(u8, Vec<Statement>),
    /// A tag of `None` is `catch_all`.
    Try(Vec<Statement>, Vec<(Option<u8>, Vec<Statement>)>),
    Delegate(Vec<Statement>, usize),
    /// Catches everything, and then leaves the block around itself.
    TryTable(Vec<Statement>),
}

/// `labels` says of each open label whether it is a handler's.
fn generate(bytes: &mut impl Iterator<Item = u8>, labels: &mut Vec<bool>) -> Vec<Statement> {
    fn inside(bytes: &mut impl Iterator<Item = u8>, labels: &mut Vec<bool>, is_handler: bool) -> Vec<Statement> {
        labels.push(is_handler);
        let body = generate(bytes, labels);
        labels.pop();
        body
    }
    let mut body = Vec::new();
    for _ in 0..3 {
        let [kind, a, b, c] = [(); 4].map(|()| bytes.next().unwrap_or(0));
        let (depth, other) = (a as usize % labels.len(), c as usize % labels.len());
        let kinds = if labels.len() > 5 { 8 } else { 18 };
        body.push(match kind % kinds {
            2 | 3 => Statement::If(b % 8, vec![Statement::Throw { tag: a % 2, payload: c }]),
            4 | 5 if let Some(back) = labels.iter().rev().skip(depth / 2).position(|&is_handler| is_handler) => {
                Statement::If(b % 8, vec![Statement::Rethrow(1 + depth / 2 + back)])
            }
            6 => Statement::BranchIf(b % 8, depth),
            7 if b < 128 => Statement::If(b % 8, vec![Statement::Branch(depth)]),
            7 => Statement::If(b % 8, vec![Statement::Switch(b / 8 % 8, [depth, other])]),
            8 => Statement::If(b % 8, inside(bytes, labels, false)),
            9..=13 => {
                let tried = inside(bytes, labels, false);
                let tags = [Some(1), Some(0), None].into_iter().enumerate().filter(|(bit, _)| a >> bit & 1 == 1);
                Statement::Try(tried, tags.map(|(_, tag)| (tag, inside(bytes, labels, true))).collect())
            }
            14..=16 => Statement::Delegate(inside(bytes, labels, false), depth),
            17 => Statement::TryTable(inside(bytes, labels, false)),
            _ => Statement::Note(b),
        });
    }
    body
}

fn text(body: &[Statement]) -> String {
    let bit = |bit: &u8| format!("(i32.and (i32.shr_u (local.get 0) (i32.const {bit})) (i32.const 1))");
    let handler = |(tag, body): &(Option<u8>, Vec<Statement>)| match tag {
        Some(tag) => format!("catch {tag} call $note {}", text(body)),
        None => format!("catch_all {}", text(body)),
    };
    let one = |statement: &Statement| match statement {
        Statement::Note(value) => format!("(call $note (i32.const {value})) "),
        Statement::Throw { tag, payload } => format!("(call $throw{tag} (i32.const {payload})) "),
        Statement::Rethrow(depth) => format!("rethrow {depth} "),
        Statement::Branch(depth) => format!("br {depth} "),
        Statement::Switch(on, [first, second]) => format!("{} br_table {first} {second} ", bit(on)),
        Statement::BranchIf(on, depth) => format!("{} br_if {depth} ", bit(on)),
        Statement::If(on, body) => format!("{} if {} end ", bit(on), text(body)),
        Statement::Try(body, handlers) => {
            format!("try {} {} end ", text(body), String::from_iter(handlers.iter().map(handler)))
        }
        Statement::Delegate(body, depth) => format!("try {} delegate {depth} ", text(body)),
        Statement::TryTable(body) => format!("try_table (catch_all 0) {} end ", text(body)),
    };
    body.iter().map(one).collect()
}

enum Exit {
    Branch(usize),
    /// The tag and the payload, and how many labels it passes before any may catch it.
    Exception((u8, u8), usize),
}

struct Model {
    input: u8,
    notes: u32,
    /// For each open label, the exception that it has caught.
    caught: Vec<Option<(u8, u8)>>,
}

impl Model {
    fn note(&mut self, value: u8) {
        self.notes = self.notes.wrapping_mul(31).wrapping_add(1 + u32::from(value));
    }

    fn inside(&mut self, body: &[Statement], caught: Option<(u8, u8)>) -> Result<(), Exit> {
        self.caught.push(caught);
        let ending = body.iter().try_for_each(|statement| self.run(statement));
        self.caught.pop();
        ending
    }

    fn run(&mut self, statement: &Statement) -> Result<(), Exit> {
        let is_set = |bit: &u8| self.input >> bit & 1 == 1;
        let within_label = match statement {
            Statement::Note(value) => {
                self.note(*value);
                return Ok(());
            }
            Statement::Throw { tag, payload } => return Err(Exit::Exception((*tag, *payload), 0)),
            Statement::Rethrow(depth) => {
                return Err(Exit::Exception(self.caught.iter().rev().nth(*depth).unwrap().unwrap(), 0));
            }
            Statement::Switch(on, depths) => return Err(Exit::Branch(depths[usize::from(is_set(on))])),
            Statement::BranchIf(on, _) | Statement::If(on, _) if !is_set(on) => return Ok(()),
            Statement::Branch(depth) | Statement::BranchIf(_, depth) => return Err(Exit::Branch(*depth)),
            Statement::If(_, body) => self.inside(body, None),
            Statement::Try(body, handlers) => match self.inside(body, None) {
                Err(Exit::Exception(thrown, 0))
                    if let Some((tag, body)) =
                        handlers.iter().find(|(tag, _)| tag.is_none_or(|tag| tag == thrown.0)) =>
                {
                    tag.inspect(|_| self.note(thrown.1));
                    self.inside(body, Some(thrown))
                }
                ending => ending,
            },
            Statement::Delegate(body, depth) => match self.inside(body, None) {
                Err(Exit::Exception(thrown, 0)) => return Err(Exit::Exception(thrown, *depth)),
                ending => ending,
            },
            Statement::TryTable(body) => match self.inside(body, None) {
                Err(Exit::Exception(_, 0)) => return Err(Exit::Branch(0)),
                ending => ending,
            },
        };
        match within_label {
            Ok(()) | Err(Exit::Branch(0)) => Ok(()),
            Err(Exit::Branch(depth)) => Err(Exit::Branch(depth - 1)),
            Err(Exit::Exception(thrown, skips)) => Err(Exit::Exception(thrown, skips.saturating_sub(1))),
        }
    }
}

#[test]
fn nested_tries_do_what_the_rules_say() {
    let mut escaped = 0;
    for seed in 0..60 {
        let body = generate(&mut random_bytes(seed, 2000).into_iter(), &mut vec![false]);
        let module = format!(
            r#"(module (memory 1) (tag (param i32)) (tag (param i32))
              (func $throw0 (param i32) (throw 0 (local.get 0)))
              (func $throw1 (param i32) (throw 1 (local.get 0)))
              (func $note (param i32)
                (i32.store (i32.const 2000)
                  (i32.add (i32.mul (i32.load (i32.const 2000)) (i32.const 31)) (i32.add (local.get 0) (i32.const 1)))))
              (func $body (param i32) {})
              (func (export "f") (param i32) (result i32 i32)
                try (result i32) (call $body (local.get 0)) (i32.const -1) catch 0 catch 1 end
                (i32.load (i32.const 2000))))"#,
            text(&body)
        );
        let checks = if seed % 3 == 1 { Checks::ALL } else { Checks::default() };
        let options = Options { untouched: seed % 3 == 2, ..options(Engine::Wasmtime) };
        let mut target = try_start_imposing(module, &function("f"), &options, checks).unwrap();
        for input in random_bytes(!seed, 24) {
            let mut model = Model { input, notes: 0, caught: Vec::new() };
            let payload =
                if let Err(Exit::Exception((_, payload), _)) = model.inside(&body, None) { payload.into() } else { -1 };
            escaped += usize::from(payload >= 0);
            let expected = [payload, model.notes as i32].map(|value| value.to_string());
            assert_eq!(run(&mut target, words(&[input.into()])).results, expected, "seed {seed}, input {input}");
        }
    }
    assert!((200..1200).contains(&escaped), "{escaped} exceptions left the function");
}

#[test]
fn a_try_takes_parameters_and_its_edges_and_offsets_are_the_originals() {
    let module = r#"(module (tag $e (param i32 i64))
        (func (export "f") (param $how i32) (result i32)
          (i32.const 40)
          try (param i32) (result i32)
            (if (local.get $how) (then (throw $e (local.get $how) (i64.const 5))))
            (i32.add (i32.const 2))
          catch $e
            drop
            (if (i32.eq (i32.const 2)) (then rethrow 1))
            (i32.div_u (i32.const 7) (i32.sub (local.get $how) (i32.const 3)))
          end))"#;
    let binary = wat::parse_str(module).unwrap();
    let mut target = start(&binary, &function("f"), Engine::Wasmtime);
    // The entry, then, throw, else, the handler, then, rethrow and else.
    assert_eq!(target.edge_count(), 8);
    for (how, result, counts, opcode) in [
        (0, Some("42"), [1, 0, 0, 1, 0, 0, 0, 0], None),
        (4, Some("7"), [1, 1, 1, 0, 1, 0, 0, 1], None),
        (2, None, [1, 1, 1, 0, 1, 1, 1, 0], Some(0x09)),
        (3, None, [1, 1, 1, 0, 1, 0, 0, 1], Some(0x6e)),
    ] {
        let ran = run(&mut target, words(&[how]));
        assert_eq!((ran.results.first().map(String::as_str), ran.edge_counts(8)), (result, counts.to_vec()));
        let site = if let Outcome::Crash(crash) = ran.outcome { crash.stack[0].offset } else { None };
        assert_eq!(site.map(|offset| binary[offset as usize]), opcode);
    }
}
