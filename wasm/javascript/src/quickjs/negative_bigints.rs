//! QuickJS gets the order of a negative BigInt and a negative float wrong. Emscripten's glue tests each 64-bit argument
//! against -2⁵³, and so would refuse every seek backwards. Here that bound becomes a BigInt.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const BOUND: &str = "-9007199254740992";

/// As Emscripten writes it, and as minifiers leave it.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"INT53_MIN *= *{BOUND}|{BOUND}[^?;,]{{0,48}}\? *NaN *: *Number\(");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Every column stays where it was.
pub fn mend(source: &str) -> Cow<'_, str> {
    if !source.contains(BOUND) {
        return source.into();
    }
    TEST.replace_all(source, |test: &Captures<'_>| test[0].replace(BOUND, &format!("{:1$}", "-(2n**53n)", BOUND.len())))
}
