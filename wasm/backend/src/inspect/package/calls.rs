//! Tries the functions, constructors and methods of a package that has been set up.

use std::cmp::Reverse;

use wasm_analysis::toolchain::entries::reads_input;

use crate::inspect::package::declarations::Declarations;
use crate::inspect::package::draft::{BYTES, TEXT};
use crate::inspect::package::workbench::{Member, MemberKind, Workbench};
use crate::inspect::score::{Flaw, Score};
use crate::script_text::quoted;

const MOST_CALLEES: usize = 150;
const MOST_INSTANCES: usize = 12;
/// Of the best calls, whose results may have a method that does the real work.
const MOST_FOLLOWED: usize = 3;
/// A method is added if the call by itself reaches less than this share.
const FOLLOWED_PERCENT: usize = 80;
const EQUAL_PERCENT: usize = 95;
const MOST_METHODS: usize = 30;
const MOST_HINTS: usize = 3;
const LONGEST_HINT: usize = 16;
/// How the names of functions begin that are no way to feed a package.
const HOUSEKEEPING_WORDS: [&str; 6] = ["init", "free", "delete", "dispose", "destroy", "close"];

pub struct CallSearch<'a> {
    pub bench: &'a mut Workbench,
    pub declarations: &'a Declarations,
    pub seeds: &'a [Vec<u8>],
    /// Gets the calls that failed, with whether their names made them likely.
    pub failures: &'a mut Vec<(bool, Flaw, String)>,
}

impl CallSearch<'_> {
    /// The best call of each function that works, the best first.
    pub fn working_calls(&mut self, members: &[Member]) -> Vec<(String, Score)> {
        let mut callees = members.to_vec();
        for class in members.iter().filter(|member| member.kind == MemberKind::Class).take(MOST_INSTANCES) {
            callees.extend(self.bench.members(&format!("new {}()", class.path), 1, &[]));
        }
        callees.retain(|member| member.kind != MemberKind::Promise && !is_housekeeping(member));
        callees.sort_by_key(|member| (!reads_input(&member.name), member.arity == 0));
        let mut calls: Vec<_> = callees.iter().take(MOST_CALLEES).filter_map(|callee| self.best_call(callee)).collect();
        calls.sort_by_key(|(_, score)| Reverse(*score));
        let longer: Vec<_> =
            calls.iter().take(MOST_FOLLOWED).filter_map(|(call, score)| self.follow(call, *score)).collect();
        calls.extend(longer);
        best_first(calls)
    }

    fn best_call(&mut self, callee: &Member) -> Option<(String, Score)> {
        let is_class = callee.kind == MemberKind::Class;
        let mut lists = self.declarations.argument_lists(&callee.name, is_class);
        if lists.is_empty() {
            let shapes: &[_] = if callee.arity > 1 { &["$", "$, {}", "'input', $"] } else { &["$"] };
            lists.extend(shapes.iter().flat_map(|shape| [TEXT, BYTES].map(|input| shape.replace('$', input))));
        }
        if self.seeds.iter().all(|seed| str::from_utf8(seed).is_err()) && lists.iter().any(|list| !list.contains(TEXT))
        {
            lists.retain(|list| !list.contains(TEXT));
        }
        let call = |list: &str| format!("{}{}({list})", if is_class { "new " } else { "" }, callee.path);
        let (mut working, mut flaws) = (Vec::new(), Vec::new());
        for list in &lists {
            match self.bench.score(&call(list), self.seeds) {
                Ok(score) => working.push((call(list), score)),
                Err(flaw) => flaws.push((flaw, list)),
            }
        }
        // Types may call an argument optional that is not. A refusal often quotes the value that it wants.
        if let Some((Flaw::RejectsSeeds(message), list)) = flaws.first().filter(|_| working.is_empty()) {
            let further = quoted_words(message).take(MOST_HINTS).map(quoted).chain(["{}".to_owned()]);
            let calls = further.map(|argument| call(&format!("{list}, {argument}")));
            working
                .extend(calls.filter_map(|call| self.bench.score(&call, self.seeds).ok().map(|score| (call, score))));
        }
        let failure = flaws.into_iter().min_by_key(|(flaw, _)| Reverse(flaw.weight())).filter(|_| working.is_empty());
        self.failures.extend(failure.map(|(flaw, list)| (reads_input(&callee.name), flaw, call(list))));
        best_first(working).into_iter().next()
    }

    /// The call with a method of its result, if one adds much, as rendering does to parsing.
    fn follow(&mut self, call: &str, score: Score) -> Option<(String, Score)> {
        let seed = &self.seeds[0];
        let result = if self.bench.gives_promise(call, seed) { format!("(await {call})") } else { call.to_owned() };
        let mut methods = self.bench.members(&result, 1, seed);
        methods.retain(|method| method.kind == MemberKind::Function && method.arity == 0 && !is_housekeeping(method));
        let calls = methods.iter().take(MOST_METHODS).map(|method| format!("{}()", method.path));
        let scored = calls.filter_map(|call| self.bench.score(&call, self.seeds).ok().map(|score| (call, score)));
        let best = scored.min_by_key(|(_, score)| Reverse(*score));
        best.filter(|(_, longer)| !score.comes_near(*longer, FOLLOWED_PERCENT))
    }
}

/// Of the calls that are about as good as the best, the plainest comes first.
fn best_first(mut calls: Vec<(String, Score)>) -> Vec<(String, Score)> {
    calls.sort_by_key(|(_, score)| Reverse(*score));
    let equals = calls.iter().take_while(|(_, score)| score.comes_near(calls[0].1, EQUAL_PERCENT)).count();
    // Text or bytes is for the coverage to decide.
    calls[..equals].sort_by_key(|(call, _)| call.replace(TEXT, BYTES).matches(['.', ',']).count());
    calls
}

fn is_housekeeping(member: &Member) -> bool {
    HOUSEKEEPING_WORDS.iter().any(|word| member.name.starts_with(word))
}

fn quoted_words(message: &str) -> impl Iterator<Item = &str> {
    let is_word =
        |text: &&str| (1..=LONGEST_HINT).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    message.split(['"', '\'', '`']).skip(1).step_by(2).filter(is_word)
}
