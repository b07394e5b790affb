//! The page's lists of functions and of branches.

use std::cmp::Reverse;

use maud::{Markup, html};
use shim_target::Frame;
use shim_target::coverage::{CodeCoverage, Function, OneWayBranch, UntakenWay};

use crate::html::listings::{self, Listings};
use crate::html::sources::Sources;
use crate::html::text::{Text, function_anchor, library_class, number, tally_bar};

/// Of the library's, and of the rest. The listings mark them all.
const MOST_BRANCHES: usize = 500;

pub struct CodeSections<'a> {
    coverage: &'a CodeCoverage,
    sources: Sources,
    listings: Listings,
}

impl<'a> CodeSections<'a> {
    pub fn new(coverage: &'a CodeCoverage) -> Self {
        let sources = Sources::read(coverage);
        Self { coverage, listings: Listings::of(coverage, &sources), sources }
    }

    pub fn links(&self) -> Markup {
        html! {
            a href="#functions" { "Functions" }
            a href="#branches" { "One-way branches" }
            @if !self.sources.is_empty() { a href="#sources" { "Source" } }
        }
    }

    pub fn render(&self) -> Markup {
        html! { (self.functions()) (self.one_way_branches()) (listings::source_section(self.coverage, &self.sources)) }
    }

    fn functions(&self) -> Markup {
        let functions = self.coverage.functions_by_unreached_edges();
        let (entered, others) = functions.split_at(functions.partition_point(|function| function.calls > 0));
        html! {
            h2 #functions { "Functions" }
            p.note {
                "Edges reached, with the most left to reach first. In code: "
                span.ran { "ran" } " " span.one-way { "went one way" } " " span.missed { "never ran" }
            }
            div.scroll { @for function in entered { (self.function(function)) } }
            @if !others.is_empty() {
                h3 class=[library_class(others.iter().all(|function| function.is_library))] { "Never entered" }
                div.scroll { @for function in others { (self.function(function)) } }
            }
        }
    }

    fn function(&self, function: &Function) -> Markup {
        let home = function.home.as_ref();
        html! {
            details id=(function_anchor(function)) class=[library_class(function.is_library)] {
                summary {
                    span.name { (Text(&self.coverage.label(function))) }
                    @if let Some((anchor, _)) = home.and_then(|home| self.sources.line(home)) {
                        a href={ "#" (anchor) } { "source" }
                    }
                    (tally_bar(function.edges))
                }
                p.note {
                    "Function " (function.number) ", entered " (number(function.calls)) " times"
                    @if let Some(source) = home.and_then(|home| home.source()) { ", from " (Text(&source)) }
                }
                (self.listings.render(function))
            }
        }
    }

    fn one_way_branches(&self) -> Markup {
        let mut branches: Vec<_> = (self.coverage.functions.iter())
            .flat_map(|function| function.one_way_branches.iter().map(move |branch| (function, branch)))
            .collect();
        branches.sort_by_key(|(_, branch)| Reverse(branch.times_reached));
        let (library, own): (Vec<_>, Vec<_>) = branches.into_iter().partition(|(function, _)| function.is_library);
        html! {
            h2 #branches { "Branches that only went one way" }
            p.note {
                (number(own.len())) " outside libc"
                @if own.len() > MOST_BRANCHES { ", of which the " (MOST_BRANCHES) " most often reached are listed" }
                ". A seed or a dictionary word that takes the other way opens new code."
            }
            div.scroll {
                table {
                    tr { th { "Function" } th { "Branch" } th { "Never went to" } th.n { "Times" } }
                    @for (function, branch) in own.iter().take(MOST_BRANCHES).chain(library.iter().take(MOST_BRANCHES)) {
                        (self.branch_row(function, branch))
                    }
                }
            }
        }
    }

    fn branch_row(&self, function: &Function, branch: &OneWayBranch) -> Markup {
        let anchor = branch.place.offset.and_then(|offset| self.listings.branch_anchor(function, offset));
        html! {
            tr class=[library_class(function.is_library)] {
                td { a href={ "#" (function_anchor(function)) } { (Text(&self.coverage.label(function))) } }
                td { (self.place(&branch.place, anchor)) }
                td {
                    @match &branch.untaken {
                        UntakenWay::Return => "the return",
                        UntakenWay::To(place) => (self.place(place, None)),
                        UntakenWay::OtherCases(cases) => { (cases - 1) " of its " (cases) " cases" }
                    }
                }
                td.n { (number(branch.times_reached)) }
            }
        }
    }

    /// The line of source, or else the offset.
    fn place(&self, place: &Frame, listing_anchor: Option<String>) -> Markup {
        let source = place.source().filter(|_| place.line.is_some());
        let label = source.or(place.offset.map(|offset| format!("{offset:#x}"))).unwrap_or_default();
        let label = Text(label.rsplit('/').next().unwrap_or_default());
        match (self.sources.line(place), listing_anchor) {
            (Some((anchor, code)), _) => html! { a href={ "#" (anchor) } { (label) } br; code { (Text(code.trim())) } },
            (None, Some(anchor)) => html! { a href={ "#" (anchor) } { (label) } },
            (None, None) => html! { (label) },
        }
    }
}
