//! Campaigns on published modules, with steps on the command line.

use serde_json::Value;
use test_support::module;

use crate::user::User;

const LLHTTP: &str = "--setup 'h = llhttp_alloc(2)' --call 'llhttp_execute(h, @input, @len)'";
const GOFMT: &str = "--call 'p = alloc(@len)' --call '@write(p, @input)' --call 'format()'";

fn grows_at_full_stability(name: &str, steps: &str, budget: &str) {
    let user = User::new();
    let fuzz = |budget| -> Value {
        let path = module(name);
        let screen = user.types(&format!("afl-shim fuzz '{}' {steps} {budget}", path.display()));
        screen.lacks("error: ").shows("100% stability");
        user.status("out")
    };
    let (before, after) = (fuzz("-- -s 1 -E 1"), fuzz(budget));
    let edges = |status: &Value| status["edges"].as_u64().unwrap();
    assert!(edges(&after) > edges(&before) * 11 / 10, "{before} {after}");
}

#[test]
fn llhttp_grows() {
    grows_at_full_stability("llhttp", LLHTTP, "-- -s 1 -E 30000");
}

#[test]
#[ignore = "accept"]
fn llhttp_and_gofmt_grow_for_half_a_minute() {
    grows_at_full_stability("llhttp", LLHTTP, "-V 30");
    grows_at_full_stability("gofmt", GOFMT, "-V 30");
}
