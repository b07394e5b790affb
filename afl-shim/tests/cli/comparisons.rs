//! Constants that no blind mutation would hit, in stripped modules.

use test_support::{Afl, WasmKind, compile_c};

use crate::user::User;

const CONDITIONS: [&str; 3] = [
    "*(const uint64_t *)(data + 8) == 0x1badc0de5ca1ab1e",
    "*(const double *)(data + 8) == 6.02214076e23",
    r#"memcmp(data + 4, "open sesame!", length) == 0"#,
];

#[test]
fn an_i64_an_f64_and_a_string_fall_to_comparison_feedback_alone() {
    for (afl, condition) in Afl::BOTH.into_iter().flat_map(|afl| CONDITIONS.map(|condition| (afl, condition))) {
        let user = User::with(afl);
        let source = format!(
            "#include <stdint.h>\n#include <string.h>\nstatic volatile size_t length = 12;\n\
             int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {{\n\
               if (size >= 16 && {condition}) __builtin_trap();\n  return 0;\n}}"
        );
        compile_c(&user, "gate", &source, WasmKind::LibFuzzer, &["-Wl,--strip-all"]);
        user.write("seed", "a seed of some length");
        let fuzz = "AFL_NO_AUTODICT=1 afl-shim fuzz gate.wasm -i seed --until-finding -- -s 1 -E 20000";
        user.types(fuzz).exits(1).shows("unreachable");
    }
}
