//! Flags, the environment and `.env`.

use std::fs;

use test_support::repository;

use crate::modules::{ECHO, HARMLESS};
use crate::user::User;

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let user = User::new().with_gate(HARMLESS);
    user.write(".env", "SHIM_TIMEOUT=10\nSHIM_MAX_MEMORY=10\nWASI_FILTER=True\nSHIM_ENGINE=wasmi");
    let line = "SHIM_TIMEOUT=20 SHIM_MAX_MEMORY=20 afl-shim env gate.wat check --timeout 30";
    (user.types(line).exits(0))
        .shows("SHIM_TIMEOUT=30\n")
        .shows("AFL_HANG_TMOUT=30\n")
        .shows("SHIM_MAX_MEMORY=20\n")
        .shows("SHIM_SKIP_LIBC=true\n")
        .shows("SHIM_ENGINE=wasmi\n");
}

#[test]
fn a_target_on_the_command_line_discards_the_variables_of_another() {
    let user = User::new().with_gate(HARMLESS);
    let other = "SHIM_TARGET=a.wat\nSHIM_ALLOCATOR=a\nWASM_ARG_CSV=1,2\nWASM_ARG_TYPES_CSV=Float32";
    user.write(".env", other);
    let screen = user.types("afl-shim run gate.wat check --input gate.wat");
    screen.exits(0).shows("gate.wat: ok");
}

#[test]
fn one_variable_may_hold_the_whole_target_or_a_path_with_spaces() {
    let user = User::new().with_gate(HARMLESS);
    user.types("SHIM_TARGET='gate.wat check -3' afl-shim run").shows("returned -2");
    user.types("cp gate.wat 'gate.wat copy'").exits(0);
    let line = "SHIM_TARGET='gate.wat copy' SHIM_FUNCTION=check SHIM_SEED_CSV=4 afl-shim run";
    user.types(line).shows("returned 5");
}

#[test]
fn flags_replace_the_steps_of_a_harness_file() {
    let user = User::new().with_gate(HARMLESS);
    let harness = "module = '../gate.wat'\nsetup = ['x = check(1)']\ncall = ['check(x)']";
    user.write("harness/gate.toml", harness);
    let run = "afl-shim run harness/gate.toml -i gate.wat";
    user.types(run).shows("returned 3");
    user.types(&format!("{run} --setup 'x = 40'")).shows("returned 41");
    user.types(&format!("{run} check")).refuses(&["no FUNCTION"]);
}

#[test]
fn a_file_of_kth_wafl_works_however_it_was_saved_and_read() {
    let plain = "# Ours\nDUMMY_TESTING_AFL=False\nLOG_LEVEL=INFO\nWASI_FILTER=True\n\
                 SWAM_SOCKET_HOST=localhost\nSWAM_SOCKET_PORT=9999\nLOCAL_WASM_DIR=wasm\n\
                 WASM_OR_WAT_FILE=echo.wat\nTARGET_FUNCTION=echo\nWASM_ARG_CSV=1,-2,3.5,4\n\
                 WASM_ARG_TYPES_CSV=Int32,Int64,Float32,Float64\n";
    let each_value = |change: fn(&str) -> String| {
        let line = |line: &str| match line.split_once('=') {
            Some((key, value)) => format!("{key}={}\n", change(value)),
            None => format!("{line}\n"),
        };
        plain.lines().map(line).collect::<String>()
    };
    // The last reader takes each line to the letter, as `docker run --env-file` does.
    let readers = [
        "cp saved .env",
        "set -a; . ./saved; set +a",
        "while IFS= read -r line; do [[ $line == '#'* ]] || export \"$line\"; done <saved",
    ];
    for saved in [
        plain.to_owned(),
        plain.replace('\n', "\r\n"),
        each_value(|value| format!("\"{}\" ", value.replace(',', ", "))),
        each_value(|value| format!("'{value}'")),
        each_value(str::to_lowercase),
    ] {
        for reader in readers {
            let user = User::new();
            user.write("wasm/echo.wat", ECHO);
            user.write("saved", &saved);
            (user.types(&format!("{reader}; afl-shim run && afl-shim env")).exits(0))
                .shows("returned 1, -2, 3.5, 4.0")
                .shows("SHIM_SKIP_LIBC=true");
        }
    }
}

#[test]
fn a_bad_value_is_named_with_its_line() {
    let user = User::new().with_gate(HARMLESS);
    for (line, cause) in [
        ("SHIM_ENGINE=swam", "wasmtime or wasmi"),
        ("WASI_FILTER=maybe", "true or false"),
        ("LOG_LEVEL=LOUD", "WARNING"),
        ("WASM_ARG_TYPES_CSV=Int64", "i32"),
        ("SHIM_TIMEOUT=1 s", "quotes"),
        ("SHIM_TIMOUT=5", "SHIM_TIMEOUT"),
    ] {
        user.write(".env", format!("SHIM_TARGET=gate.wat\nSHIM_FUNCTION=check\n{line}\n"));
        user.types("afl-shim run -i gate.wat").refuses(&[".env line 3", cause]);
    }
    let utf16 = "\u{feff}SHIM_ENGINE=wasmi".encode_utf16().flat_map(u16::to_le_bytes);
    user.write(".env", utf16.collect::<Vec<_>>());
    user.types("afl-shim run gate.wat check 1").refuses(&["UTF-16"]);
}

#[test]
fn the_example_changes_nothing() {
    let example = fs::read_to_string(repository("env.example")).unwrap();
    let user = User::new().with_gate(HARMLESS);
    let before = user.types("afl-shim env gate.wat check").exits(0);
    user.write(".env", example);
    let after = user.types("set -a; . ./.env; afl-shim env gate.wat check");
    assert_eq!(after.exits(0).stdout, before.stdout);
}
