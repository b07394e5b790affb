//! Inputs as people type them, name them, and draw them at random.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail, ensure};
use pi_protocol::scramble;

/// 25 instructions.
pub const DEFAULT_LENGTH: usize = 100;

pub fn fresh_seed() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

/// Endless random inputs, the same for the same seed.
pub fn random(seed: u64, length: usize) -> impl Iterator<Item = Vec<u8>> {
    let origin = scramble(seed);
    let numbers = (0..).map(move |index| scramble(origin.wrapping_add(index)));
    let mut bytes = numbers.flat_map(u64::to_le_bytes);
    std::iter::repeat_with(move || bytes.by_ref().take(length).collect())
}

pub fn from_words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The same in every run and release.
pub fn hash(items: impl IntoIterator<Item = impl Into<u64>>) -> u64 {
    (items.into_iter()).fold(0, |sum, item| scramble(sum ^ item.into()))
}

pub(crate) fn file_name(input: &[u8]) -> String {
    format!("{:016x}", hash(input.iter().copied()))
}

pub fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Bytes in memory order, in groups parted by spaces, commas, colons or `\x`.
/// A lone byte may start with `0x`; a longer number is refused, since its order would be a guess.
pub fn from_hex(text: &str) -> Result<Vec<u8>> {
    let text = text.replace("\\x", " ");
    let groups = text.split(|c: char| c.is_whitespace() || ",:_".contains(c));
    let mut bytes = Vec::new();
    for group in groups {
        let prefixed = group.strip_prefix("0x").or(group.strip_prefix("0X"));
        let digits = prefixed.unwrap_or(group);
        if let Some(other) = digits.chars().find(|c| !c.is_ascii_hexdigit()) {
            bail!("{other:?} is not a hex digit");
        }
        ensure!(digits.len() % 2 == 0, "`{group}` has an odd number of digits");
        let start = bytes.len();
        for index in (0..digits.len()).step_by(2) {
            bytes.push(u8::from_str_radix(&digits[index..index + 2], 16)?);
        }
        if prefixed.is_some() && digits.len() > 2 {
            bytes[start..].reverse();
            bail!(
                "hex is bytes in memory order, with no 0x: for the number {group}, write {}",
                to_hex(&bytes[start..])
            );
        }
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hex_is_read_as_people_type_it() {
        for text in ["400580d2", " 40 05 80 D2\r\n", "0x40,0x05,0x80,0xd2", r"\x40\x05\x80\xd2"] {
            assert_eq!(from_hex(text).unwrap(), [0x40, 0x05, 0x80, 0xd2], "{text}");
        }
    }

    #[test]
    fn doubtful_hex_is_refused_with_the_cause() {
        let error = |text| from_hex(text).unwrap_err().to_string();
        assert!(error("0xd2800540").ends_with("write 400580d2"));
        assert!(error("400").contains("odd number"));
        assert!(error("4é").contains("'é' is not a hex digit"));
    }
}
