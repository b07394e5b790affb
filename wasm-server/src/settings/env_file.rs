//! Our own lines of a `.env` file, which other programs may share.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};

use super::{KEYS, Setting};

/// The last value of each of our keys.
pub fn parse(text: &str, file: &str) -> Result<HashMap<&'static str, Setting>> {
    ensure!(!text.contains('\0'), "{file} is not UTF-8 text (UTF-16, perhaps): save it as UTF-8");
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    // Other programs' lines are kept if they can be read, since ours may use their `$NAME`.
    let mut readable = Vec::new();
    for (line, number) in text.split(['\n', '\r']).map(str::trim).zip(1..) {
        let place = format!("{file} line {number}");
        let key = our_key(line, &place)?;
        match (dotenvy::from_read_iter(line.as_bytes()).next(), key) {
            (Some(Ok(_)), _) => readable.push((line, key, place)),
            (_, Some(key)) => bail!(
                "{place}: cannot read `{line}`. Write {key}=value, \
                 in single quotes if the value has spaces, quotes or backslashes"
            ),
            (_, None) => {}
        }
    }

    let lines: Vec<_> = readable.iter().map(|(line, ..)| *line).collect();
    let lines = lines.join("\n");
    let mut settings = HashMap::new();
    for (entry, (_, key, place)) in dotenvy::from_read_iter(lines.as_bytes()).zip(readable) {
        if let Some(key) = key {
            match Setting::new(key, &entry?.1, &place) {
                Some(setting) => settings.insert(key, setting),
                None => settings.remove(key),
            };
        }
    }
    Ok(settings)
}

fn our_key(line: &str, place: &str) -> Result<Option<&'static str>> {
    let line = line.strip_prefix("export ").unwrap_or(line).trim_start();
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let name = words.next().unwrap_or_default();
    let is_near = |key: &&str| strsim::levenshtein(key, &name.to_ascii_uppercase()) <= 2;
    if let Some(key) = KEYS.iter().find(|key| **key == name) {
        return Ok(Some(key));
    }
    // Names as general as `log_level` may well be another program's.
    let looks_ours = name.to_ascii_uppercase().starts_with("SHIM_");
    let meant = KEYS
        .iter()
        .copied()
        .find(|key| (name.eq_ignore_ascii_case(key) && *key != "LOG_LEVEL") || (looks_ours && is_near(key)));
    match meant {
        Some(key) => bail!("{place}: there is no setting {name}; did you mean {key}?"),
        None => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn engine(text: &str) -> Result<Option<String>> {
        let setting = parse(text, ".env")?.remove("SHIM_ENGINE");
        Ok(setting.map(|setting| setting.value))
    }

    #[test]
    fn a_line_may_be_saved_and_typed_in_many_ways() {
        for text in [
            "SHIM_ENGINE=wasmi",
            "\u{feff}SHIM_ENGINE=wasmi\r\n",
            "# it's mine\rSHIM_ENGINE=wasmi\r",
            "  export SHIM_ENGINE = \"wasmi\"  \n",
            "SHIM_ENGINE='wasmi' # small",
            "SHIM_ENGINE=wasmtime\nSHIM_ENGINE=wasmi",
            "OTHER=it's not ours\n[section]\nSHIM_ENGINE=wasmi",
            "MY_CHOICE=wasmi\nSHIM_ENGINE=${MY_CHOICE}",
        ] {
            assert_eq!(engine(text).unwrap().as_deref(), Some("wasmi"), "{text:?}");
        }
        assert_eq!(engine("SHIM_ENGINE=wasmi\nSHIM_ENGINE=").unwrap(), None);
    }

    #[test]
    fn a_bad_line_of_ours_is_named() {
        for line in ["SHIM_ENGINE: wasmi", "SHIM_ENGINE=\"wasmi", "shim_engine=wasmi", "SHIM_ENGIN=wasmi"] {
            let error = engine(&format!("A=1\n\n{line}\n")).unwrap_err().to_string();
            assert!(error.starts_with(".env line 3: "), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            cases: 5000,
            ..ProptestConfig::default()
        })]

        #[test]
        fn other_lines_never_disturb_ours(noise in "([AB]=|export |[ab'\"\\\\$#{} =é\t\n\r]){0,24}") {
            let found = engine(&format!("{noise}\nSHIM_ENGINE=wasmi\n{noise}")).unwrap();
            prop_assert_eq!(found.as_deref(), Some("wasmi"));
        }
    }
}
