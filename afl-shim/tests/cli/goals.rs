//! `@goal`, `@near` and `--stop-at-goal`, and the example with images.

use test_support::goals::{SEARCHES, prepare_example};

use crate::user::User;

/// Has no branch, so coverage alone gives no hint.
const SUM: &str = r#"(module (func (export "sum") (param $a i64) (param $b i64) (result f64)
    (f64.div (f64.convert_i64_u (i64.add (i64.mul (local.get $a) (i64.const 3)) (local.get $b))) (f64.const 0x1p64))))"#;

#[test]
fn near_leads_to_a_goal_that_chance_does_not_reach() {
    let user = User::new();
    user.write("sum.wat", SUM);
    let target = "sum.wat --call 's = sum(@i64(), @i64())' --call '@goal((s > 0.7) & (s < 0.7000000001))'";
    let options = "--no-cmplog --stop-at-goal -- -s 1 -E";
    user.types(&format!("afl-shim fuzz {target} -o blind {options} 3000")).exits(0);
    assert_eq!(user.status("blind")["goals"], 0);

    user.types(&format!("afl-shim fuzz {target} --call '@near(s, 0.70000000005)' {options} 300000"))
        .exits(0)
        .shows("out/goals");
    assert!(user.status("out")["execs"].as_u64().unwrap() < 300_000);
    let runs = user.types(&format!("afl-shim run {target} --input out/goals --json")).exits(0).json();
    assert!(!runs.is_empty() && runs.iter().all(|run| run["outcome"] == "goal"));
    user.types("afl-shim triage out").exits(0).shows("no findings");
}

#[test]
fn stopping_at_a_goal_needs_one() {
    let user = User::new();
    user.write("sum.wat", SUM);
    user.types("afl-shim fuzz sum.wat sum --stop-at-goal").refuses(&["@goal"]);
}

fn search_succeeds(search: &str) {
    let user = User::new();
    prepare_example(&user);
    let outcomes = |input| {
        let runs = user.types(&format!("afl-shim run {search}.toml --input {input} --json")).json();
        runs.iter().map(|run| run["outcome"] == "goal").collect::<Vec<_>>()
    };
    assert_eq!(outcomes("meadow.jpg"), [false]);
    user.types(&format!("afl-shim fuzz {search}.toml -i meadow.jpg --stop-at-goal -- -s 1 -E 2000000"))
        .shows("out/goals");
    assert!(outcomes("out/goals").iter().all(|&is_goal| is_goal));
}

#[test]
fn the_example_finds_an_image_with_the_wanted_mean() {
    search_succeeds("mean");
}

#[test]
#[ignore = "accept"]
fn the_example_finds_all_its_images() {
    SEARCHES.into_iter().for_each(search_succeeds);
}
