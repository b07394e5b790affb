//! The pieces that all parts of the page share.

use std::fmt::{self, Display, Write};

use crate::coverage::model::Tally;

/// Shows as the text that it is, in an element or in a quoted attribute.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in shim_target::text::printable(self.0).chars() {
            match character {
                '&' => f.write_str("&amp;")?,
                '<' => f.write_str("&lt;")?,
                '>' => f.write_str("&gt;")?,
                '"' => f.write_str("&quot;")?,
                _ => f.write_char(character)?,
            }
        }
        Ok(())
    }
}

/// With commas between its thousands.
pub struct Number(pub u64);

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1000 => write!(f, "{}", self.0),
            number => write!(f, "{},{:03}", Self(number / 1000), number % 1000),
        }
    }
}

/// The attribute of what the checkbox hides.
pub fn library_class(is_library: bool) -> &'static str {
    if is_library { " class=library" } else { "" }
}

pub fn write_tally(html: &mut String, tally: Tally) -> fmt::Result {
    let Tally { reached, total } = tally;
    write!(
        html,
        "<span class=bar><i style=\"width:{}%\"></i></span><span class=n>{reached}/{total}</span>",
        tally.percent()
    )
}
