//! Code with its covered lines marked: source where it is at hand, and else the back end's own listing.

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use shim_target::coverage::{CodeCoverage, Function, ListingLine, SourceFile, Tally};

use crate::html::sources::{Source, Sources};
use crate::html::text::{Text, library_class, number, tally_bar};

/// Up to this much code, functions that were never entered are listed too.
const SMALL_TARGET_BYTES: usize = 200_000;
/// Past this, a browser struggles, and the remaining functions go without.
const MOST_LISTING_BYTES: usize = 40 << 20;
/// About what a line's offset and its share of the markup take.
const LINE_OVERHEAD_BYTES: usize = 12;

/// By program and function number.
pub struct Listings(HashMap<(usize, u32), Vec<ListingLine>>);

impl Listings {
    /// Lists the functions that have no source.
    pub fn of(coverage: &CodeCoverage, sources: &Sources) -> Self {
        let is_small =
            coverage.functions.iter().map(|function| function.code_bytes).sum::<usize>() <= SMALL_TARGET_BYTES;
        let has_source = |function: &Function| function.home.as_ref().and_then(|home| sources.line(home)).is_some();
        let (mut listings, mut bytes) = (HashMap::<_, Vec<_>>::new(), 0);
        for (position, program) in coverage.programs.iter().enumerate() {
            let wanted: Vec<_> = (coverage.functions.iter())
                .filter(|one| one.program == position && (is_small || one.calls > 0) && !has_source(one))
                .map(|function| function.number)
                .collect();
            program.lister.list(&wanted, &mut |number, line| {
                if bytes <= MOST_LISTING_BYTES || listings.contains_key(&(position, number)) {
                    bytes += line.text.len() + LINE_OVERHEAD_BYTES;
                    listings.entry((position, number)).or_default().push(line);
                }
            });
        }
        Self(listings)
    }

    /// The anchor of a branch that went one way, if its function is listed.
    pub fn branch_anchor(&self, function: &Function, offset: u32) -> Option<String> {
        self.lines(function).map(|_| format!("o{}-{offset}", function.program))
    }

    fn lines(&self, function: &Function) -> Option<&Vec<ListingLine>> {
        self.0.get(&(function.program, function.number))
    }

    pub fn render(&self, function: &Function) -> Markup {
        let class = |line: &ListingLine| line_class(line.count, line.went_one_way);
        html! {
            @if let Some(lines) = self.lines(function) {
                pre {
                    // Like lines share an element, which keeps a large page light.
                    @for alike in lines.chunk_by(|line, next| !next.went_one_way && class(line) == class(next)) {
                        @let anchor = self.branch_anchor(function, alike[0].offset).filter(|_| alike[0].went_one_way);
                        div class=(class(&alike[0])) id=[anchor] {
                            @for line in alike { (format!("{:#x}", line.offset)) (Text(&line.text)) "\n" }
                        }
                    }
                }
            }
        }
    }
}

fn line_class(count: u64, went_one_way: bool) -> &'static str {
    match count {
        0 => "missed",
        _ if went_one_way => "one-way",
        _ => "ran",
    }
}

pub fn source_section(coverage: &CodeCoverage, sources: &Sources) -> Markup {
    html! {
        @if !sources.is_empty() {
            h2 #sources { "Source" }
            p.note { "The files as they are now, with how often each line ran." }
            @for (path, file) in &coverage.files {
                @if let Some(source) = sources.get(path) {
                    details class=[library_class(file.is_library)] {
                        summary { span.name { (Text(path)) } (tally_bar(Tally::of(file.lines.values().copied()))) }
                        pre { (source_lines(file, source)) }
                    }
                }
            }
        }
    }
}

fn source_lines(file: &SourceFile, source: &Source) -> Markup {
    let one_way = file.branches.iter().filter(|branch| Tally::of(branch.ways.iter().copied()).reached == 1);
    let one_way: HashSet<u32> = one_way.map(|branch| branch.line).collect();
    html! {
        @for (line, text) in (1..).zip(&source.lines) {
            @if let Some(&count) = file.lines.get(&line) {
                div class=(line_class(count, one_way.contains(&line))) id=(source.anchor(line)) {
                    (format!("{line:5} {:>9}  ", number(count))) (Text(text))
                }
            } @else {
                (format!("{line:5} {:9}  ", "")) (Text(text)) "\n"
            }
        }
    }
}
