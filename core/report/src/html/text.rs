//! The pieces that all parts of the page share.

use maud::{Markup, Render, html};
use shim_target::coverage::{Function, Tally};
use shim_target::text::{printable, with_commas};

/// Text from a target. Besides markup, which maud escapes, it may hold characters that reorder or hide others.
pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, buffer: &mut String) {
        printable(self.0).render_to(buffer);
    }
}

/// As in "1,200".
pub fn number(number: impl TryInto<u64>) -> String {
    with_commas(number.try_into().unwrap_or(u64::MAX))
}

/// The class of what the checkbox hides.
pub fn library_class(is_library: bool) -> Option<&'static str> {
    is_library.then_some("library")
}

pub fn function_anchor(function: &Function) -> String {
    format!("f{}-{}", function.program, function.number)
}

pub fn tally_bar(tally: Tally) -> Markup {
    html! {
        span.bar { i style={ "width:" (tally.percent()) "%" } {} }
        span.n { (tally.reached) "/" (tally.total) }
    }
}
