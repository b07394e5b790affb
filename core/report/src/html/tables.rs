//! The page's lists of functions and of branches.

use std::cmp::Reverse;
use std::fmt::{self, Write};

use wasm_backend::Symbols;

use crate::coverage::flow::Branch;
use crate::coverage::model::{Coverage, Function};
use crate::html::listings::Wat;
use crate::html::page::Page;
use crate::html::sources::Sources;
use crate::html::text::{Number, Text, library_class, write_tally};

/// Of the library's, and of the rest. The listings mark them all.
const MOST_BRANCHES: usize = 500;

pub fn write_functions(html: &mut String, coverage: &Coverage, sources: &Sources, wat: &Wat) -> fmt::Result {
    html.push_str(
        "<h2 id=functions>Functions</h2><p class=note>Edges reached, with the most left to reach first. In code: \
         <span class=ran>ran</span> <span class=one-way>went one way</span> <span class=missed>never ran</span>",
    );
    let functions = coverage.functions_by_promise();
    let (entered, others) = functions.split_at(functions.partition_point(|function| function.calls > 0));
    html.push_str("<div class=scroll>");
    entered.iter().try_for_each(|function| write_function(html, function, sources, wat))?;
    html.push_str("</div>");
    if !others.is_empty() {
        let own = others.iter().filter(|function| !function.is_library).count();
        write!(html, "<h3{}>Never entered</h3><div class=scroll>", library_class(own == 0))?;
        others.iter().try_for_each(|function| write_function(html, function, sources, wat))?;
        html.push_str("</div>");
    }
    Ok(())
}

fn write_function(html: &mut String, function: &Function, sources: &Sources, wat: &Wat) -> fmt::Result {
    let (index, class) = (function.index, library_class(function.is_library));
    write!(html, "<details id=f{index}{class}><summary><span class=name>{}</span>", Text(&function.label()))?;
    let home = function.home.as_ref();
    if let Some((anchor, _)) = home.and_then(|home| sources.line(home)) {
        write!(html, "<a href=#{anchor}>source</a>")?;
    }
    write_tally(html, function.edges)?;
    write!(html, "</summary><p class=note>Function {index}, entered {} times", Number(function.calls))?;
    if let Some(source) = home.and_then(|home| home.source()) {
        write!(html, ", from {}", Text(&source))?;
    }
    if let Some(listing) = wat.get(&index) {
        write!(html, "<pre>{listing}</div></pre>")?;
    }
    write!(html, "</details>")
}

pub fn write_one_way_branches(html: &mut String, page: &Page<'_>, sources: &Sources, wat: &Wat) -> fmt::Result {
    html.push_str("<h2 id=branches>Branches that only went one way</h2>");
    let mut branches: Vec<(&Function, &Branch)> = (page.coverage.functions.iter())
        .flat_map(|function| function.flow.branches.iter().map(move |branch| (function, branch)))
        .filter(|(_, branch)| branch.went_one_way())
        .collect();
    branches.sort_by_key(|(_, branch)| Reverse(branch.times_reached()));
    let (library, own): (Vec<_>, Vec<_>) = branches.into_iter().partition(|(function, _)| function.is_library);
    write!(html, "<p class=note>{} outside libc", Number(own.len() as u64))?;
    if own.len() > MOST_BRANCHES {
        write!(html, ", of which the {MOST_BRANCHES} most often reached are listed")?;
    }
    html.push_str(
        ". A seed or a dictionary word that takes the other way opens new code.\
         <div class=scroll><table><tr><th>Function<th>Branch<th>Never went to<th class=n>Times",
    );
    for (function, branch) in own.iter().take(MOST_BRANCHES).chain(library.iter().take(MOST_BRANCHES)) {
        let (class, index, offset) = (library_class(function.is_library), function.index, branch.offset);
        write!(html, "<tr{class}><td><a href=#f{index}>{}</a><td>", Text(&function.label()))?;
        let anchor = wat.contains_key(&index).then(|| format!("o{offset}"));
        write_place(html, page.symbols, sources, offset, anchor)?;
        html.push_str("<td>");
        match branch.missed_target() {
            Some(target) if target >= function.code.end => html.push_str("the return"),
            Some(target) => {
                let first_line = page.symbols.lines_in(target..function.code.end).next();
                write_place(html, page.symbols, sources, first_line.map_or(target, |line| line.0), None)?;
            }
            None => write!(html, "{} of its {} cases", branch.ways.len() - 1, branch.ways.len())?,
        }
        write!(html, "<td class=n>{}", Number(branch.times_reached()))?;
    }
    write!(html, "</table></div>")
}

/// The line of source, or else the offset.
fn write_place(
    html: &mut String,
    symbols: &Symbols<'_>,
    sources: &Sources,
    offset: u32,
    wat_anchor: Option<String>,
) -> fmt::Result {
    let place = symbols.places_at(offset).swap_remove(0);
    let label = place.source().filter(|_| place.line.is_some()).unwrap_or_else(|| format!("{offset:#x}"));
    let label = Text(label.rsplit('/').next().unwrap_or_default());
    match (sources.line(&place), wat_anchor) {
        (Some((anchor, code)), _) => {
            write!(html, "<a href=#{anchor}>{label}</a><br><code>{}</code>", Text(code.trim()))
        }
        (None, Some(anchor)) => write!(html, "<a href=#{anchor}>{label}</a>"),
        (None, None) => write!(html, "{label}"),
    }
}
