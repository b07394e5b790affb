//! The page's list of findings.

use std::fmt::{self, Write};

use shim_target::Frame;

use crate::html::text::Text;
use crate::triage::finding::Finding;

const FRAMES_SHOWN: usize = 16;

pub fn write(html: &mut String, findings: &[Finding]) -> fmt::Result {
    html.push_str("<h2 id=findings>Findings</h2>");
    html.push_str(match findings {
        [] => "<p>No crash and no hang.",
        _ => "<p class=note><code>afl-shim triage</code> minimises and confirms each, and prints the command that replays it.",
    });
    for finding in findings {
        let Finding { kind, count, .. } = finding;
        let (message, plural) = (Text(&finding.message), if *count == 1 { "" } else { "s" });
        write!(html, "<details class=finding><summary><b>{kind}</b><span class=name>{message}</span>")?;
        write!(html, "<span class=n>{count} input{plural}</span></summary><pre>")?;
        if let Some(arguments) = &finding.arguments {
            writeln!(html, "arguments: {}", Text(&arguments.join(",")))?;
        }
        write_stack(html, &finding.stack)?;
        for related in &finding.related {
            writeln!(html, "{}{}", Text(&related.what), if related.stack.is_empty() { " by the harness" } else { "" })?;
            write_stack(html, &related.stack)?;
        }
        for line in &finding.output {
            writeln!(html, "| {}", Text(line))?;
        }
        write!(html, "input: {}</pre></details>", Text(&finding.input.to_string_lossy()))?;
    }
    Ok(())
}

fn write_stack(html: &mut String, stack: &[Frame]) -> fmt::Result {
    for place in stack.iter().take(FRAMES_SHOWN) {
        writeln!(html, "  in <a href=#f{}>{}</a>", place.function.unwrap_or_default(), Text(&place.to_string()))?;
    }
    match stack.len().saturating_sub(FRAMES_SHOWN) {
        0 => Ok(()),
        more => writeln!(html, "  and {more} more"),
    }
}
