//! Our own lines of a `.env` file, which other programs may share.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};

use crate::keys::Keys;
use crate::setting::Setting;

/// The last value of each of our keys.
pub fn parse(text: &str, file: &str, keys: &Keys) -> Result<HashMap<&'static str, Setting>> {
    ensure!(!text.contains('\0'), "{file} is not UTF-8 text (UTF-16, perhaps): save it as UTF-8");
    // Files that were joined have a byte order mark each.
    let text = text.replace('\u{feff}', "").replace("\r\n", "\n");
    // Other programs' lines are kept if they can be read, since ours may use their `$NAME`.
    let mut readable = Vec::new();
    let mut unreadable = HashSet::new();
    for (line, number) in text.split(['\n', '\r']).map(str::trim).zip(1..) {
        // dotenvy knows only `#`, but people write the comments of INI files and of C too.
        if line.is_empty() || ["#", ";", "//"].iter().any(|start| line.starts_with(start)) {
            continue;
        }
        let place = format!("{file} line {number}");
        match read_line(line, &unreadable) {
            Ok((name, plain)) => {
                unreadable.remove(name.as_str());
                readable.push((plain, our_key(&name, &place, keys)?, place));
            }
            Err(why) => {
                for name in assigned_names(line) {
                    if let Some(key) = our_key(name, &place, keys)? {
                        bail!(
                            "{place}: cannot read `{line}`: {why}. Write {key}=value on a line of its own, \
                             in single quotes if the value has spaces, quotes, backslashes or a $"
                        );
                    }
                    unreadable.insert(name);
                }
            }
        }
    }

    let lines: Vec<_> = readable.iter().map(|(line, ..)| line.as_str()).collect();
    let lines = lines.join("\n");
    let mut settings = HashMap::new();
    for (entry, (_, key, place)) in dotenvy::from_read_iter(lines.as_bytes()).zip(&readable) {
        if let Some(key) = *key {
            let (_, value) = entry?;
            ensure!(!value.contains('\u{fffd}'), "{place}: the value of {key} is not UTF-8 text: save it as UTF-8");
            match Setting::new(key, &value, place) {
                Some(setting) => settings.insert(key, setting),
                None => settings.remove(key),
            };
        }
    }
    Ok(settings)
}

/// The name that a line sets, and the line as dotenvy is to read it.
fn read_line(line: &str, unreadable: &HashSet<&str>) -> Result<(String, String)> {
    let plain = brace_variables(line, unreadable)?;
    let entry = dotenvy::from_read_iter(plain.as_bytes()).next().and_then(Result::ok);
    Ok((entry.context("it is not of the form KEY=value")?.0, plain))
}

/// Writes each `$NAME`, and a `~/` at the start of the value, as `${NAME}`. dotenvy ends a name
/// without braces at an underscore, and takes any other use of `$` for a variable that is not set.
fn brace_variables(line: &str, unreadable: &HashSet<&str>) -> Result<String> {
    let line = match line.split_once('=').map(|(name, value)| (name, value.trim_start().strip_prefix("~/"))) {
        Some((name, Some(path))) => &format!("{name}=$HOME/{path}"),
        _ => line,
    };
    let (mut plain, mut quote, mut rest) = (String::new(), None, line.chars());
    while let Some(c) = rest.next() {
        plain.push(c);
        match (c, quote) {
            ('\'' | '"', None) => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            (_, Some('\'')) => {}
            ('\\', _) => plain.extend(rest.next()),
            (' ' | '\t', None) if rest.as_str().starts_with('#') => break,
            ('`', _) => bail!("commands are not run"),
            ('$', _) => {
                let braced = rest.as_str().strip_prefix('{').and_then(|text| text.split_once('}'));
                let (name, after) = braced.unwrap_or_else(|| {
                    let text = rest.as_str();
                    text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()))
                });
                ensure!(!name.is_empty() && name.chars().all(is_in_name), "only $NAME and ${{NAME}} are expanded");
                ensure!(!unreadable.contains(name), "the line that sets {name} cannot be read");
                plain += &format!("{{{name}}}");
                rest = after.chars();
            }
            _ => {}
        }
    }
    Ok(plain.trim_end().to_owned())
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The names that a line in some other syntax may set: `set A=1`, `ENV A 1`, `"A": 1`, `export A=1 B=2`.
fn assigned_names(line: &str) -> impl Iterator<Item = &str> {
    let words = |text| str::split(text, |c| !is_in_name(c)).filter(|word| !word.is_empty());
    let line = line.split(" #").next().unwrap_or(line);
    let opening = words(line.split(['=', ':']).next().unwrap_or(line)).take(2);
    opening.chain(line.match_indices('=').filter_map(move |(at, _)| words(&line[..at]).next_back()))
}

fn our_key(name: &str, place: &str, keys: &Keys) -> Result<Option<&'static str>> {
    let is_near = |key: &&str| strsim::levenshtein(key, &name.to_ascii_uppercase()) <= 2;
    if let Some(key) = keys.all().find(|key| *key == name) {
        return Ok(Some(key));
    }
    // Names as general as `log_level` may well be another program's.
    let looks_ours = name.to_ascii_uppercase().starts_with("SHIM");
    let meant =
        keys.all().find(|key| (name.eq_ignore_ascii_case(key) && *key != "LOG_LEVEL") || (looks_ours && is_near(key)));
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
        let setting = parse(text, ".env", &Keys::listed_in("SHIM_ENGINE=\n\nSHIM_OUT="))?.remove("SHIM_ENGINE");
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
            "MY_CHOICE=wasmi\nSHIM_ENGINE=$MY_CHOICE",
            "MY_CHOICE=was\nSHIM_ENGINE=\"$MY_CHOICE\"mi # costs $(nothing)",
            "export\tSHIM_ENGINE=wasmi",
            "export\u{a0}SHIM_ENGINE\t=\twasmi\t# small",
            "A=1\n\u{feff}SHIM_ENGINE=wasmi",
            "SHIM_ENGINE=wasmi\n; SHIM_ENGINE=wasmtime\n// SHIM_ENGINE=wasmtime",
            "NOTE=see SHIM_ENGINE below\nSHIM_ENGINE=wasmi",
        ] {
            assert_eq!(engine(text).unwrap().as_deref(), Some("wasmi"), "{text:?}");
        }
        assert_eq!(engine("SHIM_ENGINE=wasmi\nSHIM_ENGINE=").unwrap(), None);
        assert_eq!(engine("SHIM_ENGINE='~/$A'").unwrap().unwrap(), "~/$A");
        assert_eq!(engine("SHIM_ENGINE=~/a").unwrap().unwrap(), std::env::var("HOME").unwrap_or_default() + "/a");
    }

    #[test]
    fn a_bad_line_of_ours_is_named() {
        for line in [
            "SHIM_ENGINE: wasmi",
            "SHIM_ENGINE=\"wasmi",
            "shim_engine=wasmi",
            "SHIM_ENGIN=wasmi",
            "SHIM.ENGINE=wasmi",
            "set SHIM_ENGINE=wasmi",
            "setenv SHIM_ENGINE wasmi",
            "declare -x SHIM_ENGINE=\"wasmi\"",
            "$env:SHIM_ENGINE = 'wasmi'",
            "  - SHIM_ENGINE=wasmi",
            "\"SHIM_ENGINE\": \"wasmi\",",
            "export A=1 SHIM_ENGINE=wasmi",
            "\u{200b}SHIM_ENGINE=wasmi",
            "SHIM_ENGINE=${CHOICE:-wasmi}",
            "SHIM_ENGINE=$(choose)",
            "SHIM_ENGINE=`choose`",
            "SHIM_ENGINE=$NOT_READ",
            "SHIM_OUT=r\u{fffd}sultats",
        ] {
            let error = engine(&format!("NOT_READ=$(choose)\n\n{line}\n")).unwrap_err().to_string();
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
