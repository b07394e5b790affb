//! afl-showmap, afl-cmin, afl-tmin and afl-analyze, and running with no tool.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use test_support::{Afl, Scratch, command, files_in, succeed};

use crate::{FAULTS, SHIM, VALUES, choices, marker, tally, text};

fn tool(afl: Afl, name: &str, folder: &Scratch, options: &[&str], target: &[&str]) -> Command {
    let mut tool = afl.tool(name);
    tool.current_dir(folder).args(options).args(["--", SHIM]).args(target);
    tool
}

#[test]
fn showmap_gives_one_map_however_the_input_comes() {
    let folder = Scratch::default();
    let (tally, input) = (tally(&folder), folder.write("in/a", "aaaG12"));
    let tally = text(&tally);
    folder.write("in/b", "b");
    for afl in Afl::BOTH {
        let showmap = |options: &[&str], target: &[&str]| {
            let options = [&["-q", "-r", "-t", "60000"], options].concat();
            let mut showmap = tool(afl, "afl-showmap", &folder, &options, target);
            succeed(showmap.stdin(File::open(&input).unwrap()));
        };
        showmap(&["-o", "stdin"], &[tally]);
        showmap(&["-o", "file"], &[tally, "--input", "in/a"]);
        showmap(&["-o", "wasmi"], &[tally, "--engine", "wasmi"]);
        showmap(&["-i", "in", "-o", "maps"], &[tally]);
        showmap(&["-i", "in", "-o", "file-maps"], &[tally, "--input", "@@"]);

        let map = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
        assert!(map("stdin").lines().count() > 10);
        for name in ["file", "wasmi", "maps/a", "file-maps/a"] {
            assert_eq!(map(name), map("stdin"), "{afl:?}, {name}");
        }
        assert_ne!(map("maps/b"), map("stdin"));
    }
}

#[test]
fn cmin_keeps_one_input_for_each_path() {
    for afl in Afl::BOTH {
        let folder = Scratch::default();
        for choice in [0, 2, 3, 8, 10] {
            folder.write(&format!("in/{choice}"), [choice, 0, 0, 0]);
        }
        let options = ["-i", "in", "-o", "small", "-t", "60000"];
        succeed(&mut tool(afl, "afl-cmin", &folder, &options, &[FAULTS, "hang"]));
        let kept = choices(&files_in(folder.join("small")));
        assert!(kept.len() == 2 && kept.contains(&2), "{afl:?}: {kept:?}");
    }
}

#[test]
fn tmin_shrinks_a_crash_and_a_hang() {
    let folder = Scratch::default();
    let marker = marker(&folder);
    folder.write("crash", "a long way before ! and after");
    folder.write("hang", "1bc");
    for afl in Afl::BOTH {
        let shrink = |options: &[&str], target: &[&str]| {
            let options = [options, &["-o", "small"]].concat();
            succeed(&mut tool(afl, "afl-tmin", &folder, &options, target));
            fs::read_to_string(folder.join("small")).unwrap()
        };
        assert_eq!(shrink(&["-i", "crash"], &[text(&marker)]), "!");
        assert_eq!(shrink(&["-i", "hang", "-H", "-t", "200"], &[FAULTS, "hang", "--timeout", "50"]), "1");
    }
}

#[test]
fn analyze_sees_which_bytes_matter() {
    let folder = Scratch::default();
    // Only the first argument is right, so only its four bytes count.
    folder.write("input", b"\x0d\xf0\xad\x8bthe other 12");
    for afl in Afl::BOTH {
        for way in [&[][..], &["--input", "@@"]] {
            let target = [&[VALUES, "exact"], way].concat();
            let mut analyze = tool(afl, "afl-analyze", &folder, &["-i", "input"], &target);
            let output = analyze.output().unwrap();
            let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            assert!(output.status.success() && report.contains("25.00%"), "{afl:?}: {report}");
        }
    }
}

#[test]
fn with_no_tool_it_ends_as_a_native_program_would() {
    let folder = Scratch::default();
    let run = |function: &str, input: &[u8]| {
        let input = File::open(folder.write("input", input)).unwrap();
        let mut shim = command(SHIM);
        let status = shim.args([FAULTS, function, "--timeout", "200"]).stdin(input).output().unwrap().status;
        (status.code(), status.signal())
    };
    assert_eq!(run("crash", &[0]), (Some(0), None));
    assert_eq!(run("crash", &[1]), (None, Some(11)));
    assert_eq!(run("crash", &[3]), (None, Some(8)));
    assert_eq!(run("hang", &[1]), (Some(1), None));
    assert_eq!(run("crash", &vec![1; (1 << 20) + 1]), (Some(2), None));
}
