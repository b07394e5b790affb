use std::fmt;

use anyhow::{Context, Result, ensure};
use pi_protocol::sweep::Words;
use serde::{Deserialize, Serialize};

/// A set of instruction words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Space {
    /// Both ends are included.
    Range { first: u32, last: u32 },
    /// The words whose bits under `mask` are those of `value`.
    Mask { mask: u32, value: u32 },
}

impl Space {
    pub const ALL: Self = Self::Range { first: 0, last: u32::MAX };

    /// Takes `FIRST-LAST`, in hex.
    pub fn parse_range(text: &str) -> Result<Self> {
        let (first, last) = text
            .split_once('-')
            .or(text.split_once("..="))
            .context("expected FIRST-LAST, such as d5000000-d53fffff")?;
        let (first, last) = (parse_word(first)?, parse_word(last)?);
        ensure!(first <= last, "the range ends before it starts");
        Ok(Self::Range { first, last })
    }

    /// Takes `MASK=VALUE`, in hex.
    pub fn parse_mask(text: &str) -> Result<Self> {
        let (mask, value) = text.split_once('=').context("expected MASK=VALUE, such as ff0003ff=1e000020")?;
        let (mask, value) = (parse_word(mask)?, parse_word(value)?);
        ensure!(
            value & !mask == 0,
            "the value has bits outside the mask ({:08x}); the mask comes first",
            value & !mask
        );
        Ok(Self::Mask { mask, value })
    }

    pub fn size(self) -> u64 {
        match self {
            Self::Range { first, last } => u64::from(last.saturating_sub(first)) + 1,
            Self::Mask { mask, .. } => 1 << mask.count_zeros(),
        }
    }

    /// At most `count` words, after the first `skipped`.
    pub fn words(self, skipped: u64, count: u32) -> Words {
        let count = self.size().saturating_sub(skipped).min(count.into()) as u32;
        match self {
            Self::Range { first, .. } => {
                Words { fixed: 0, free: u32::MAX, first: first.wrapping_add(skipped as u32), count }
            }
            Self::Mask { mask, value } => Words { fixed: value, free: !mask, first: skipped as u32, count },
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range { first, last } => write!(out, "{first:08x}-{last:08x}"),
            Self::Mask { mask, value } => write!(out, "{mask:08x}={value:08x}"),
        }
    }
}

fn parse_word(text: &str) -> Result<u32> {
    let digits = text.trim().to_lowercase().replace('_', "");
    let word = u32::from_str_radix(digits.strip_prefix("0x").unwrap_or(&digits), 16);
    word.ok().with_context(|| format!("`{text}` is not a word of up to eight hex digits"))
}
