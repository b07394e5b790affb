//! The page's list of findings.

use maud::{Markup, html};
use shim_target::Frame;
use shim_target::coverage::Function;
use shim_target::text::count;

use crate::html::text::{Text, function_anchor};
use crate::triage::finding::Finding;

const FRAMES_SHOWN: usize = 16;

/// There are `distinct` findings, of which `findings` were replayed. Frames link to `functions`.
pub fn section(distinct: usize, findings: &[Finding], functions: &[Function]) -> Markup {
    html! {
        h2 #findings { "Findings" }
        @if distinct == 0 {
            p { "No crash and no hang." }
        } @else {
            p.note {
                code { "afl-shim triage" } " minimises and confirms each, and prints the command that replays it."
            }
        }
        @for finding in findings { (details(finding, functions)) }
    }
}

fn details(finding: &Finding, functions: &[Function]) -> Markup {
    html! {
        details.finding {
            summary {
                b { (Text(&finding.kind)) }
                span.name { (Text(&finding.message)) }
                span.n { (count(finding.count, "input", "inputs")) }
            }
            pre {
                @if let Some(arguments) = &finding.arguments { "arguments: " (Text(&arguments.join(","))) "\n" }
                (stack(&finding.stack, functions))
                @for related in &finding.related {
                    (Text(&related.what)) @if related.stack.is_empty() { " by the harness" } "\n"
                    (stack(&related.stack, functions))
                }
                @for line in &finding.output { "| " (Text(line)) "\n" }
                "input: " (Text(&finding.input.to_string_lossy()))
            }
        }
    }
}

fn stack(stack: &[Frame], functions: &[Function]) -> Markup {
    html! {
        @for frame in stack.iter().take(FRAMES_SHOWN) {
            "  in "
            @match function_of(frame, functions) {
                Some(function) => a href={ "#" (function_anchor(function)) } { (Text(&frame.to_string())) },
                None => (Text(&frame.to_string())),
            }
            "\n"
        }
        @if stack.len() > FRAMES_SHOWN { "  and " (stack.len() - FRAMES_SHOWN) " more\n" }
    }
}

/// A frame does not name its program, so it has no function here if those of several programs would fit.
fn function_of<'a>(frame: &Frame, functions: &'a [Function]) -> Option<&'a Function> {
    let mut fitting: Vec<_> = functions.iter().filter(|function| Some(function.number) == frame.function).collect();
    if fitting.len() > 1 {
        fitting.retain(|function| !frame.inlined && function.name == frame.name);
    }
    fitting.pop().filter(|_| fitting.is_empty())
}
