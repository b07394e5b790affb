//! Constants that no blind mutation would hit, in stripped modules.

use test_support::{Afl, WasmKind, compile_c};

use crate::user::User;

const GATE: &str = include_str!("../../../bench/harnesses/gate.c");

#[test]
fn an_i64_an_f64_and_a_string_fall_to_comparison_feedback_alone() {
    for afl in Afl::BOTH {
        for constant in ["-DI64", "-DF64", "-DSTRING"] {
            let user = User::with(afl);
            compile_c(&user, "gate", GATE, WasmKind::LibFuzzer, &[constant, "-Wl,--strip-all"]);
            user.write("seed", "a seed of some length");
            let fuzz = "AFL_NO_AUTODICT=1 afl-shim fuzz gate.wasm -i seed --until-finding -- -s 1 -E 20000";
            user.types(fuzz).exits(1).shows("unreachable");
        }
    }
}
