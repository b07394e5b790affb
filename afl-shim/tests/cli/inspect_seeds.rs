//! `inspect MODULE -i SEEDS`, which tries its guesses.

use crate::user::User;

/// By name and size, `decode` looks the likeliest. But it wants a handle, and only `take` can be fed.
const MODULE: &str = r#"(module (memory (export "memory") 1)
  (func (export "decode") (param i32 i32) (result i32) (i32.load offset=99999999 (local.get 0)))
  (func (export "parse_nothing") (param i32 i32) (result i32) (i32.load (i32.const 0)))
  (func (export "take") (param i32 i32) (result i32)
    (if (i32.eq (i32.load8_u (local.get 0)) (i32.const 0x21)) (then unreachable))
    (if (i32.eq (i32.load8_u (local.get 0)) (i32.const 0x70)) (then (return (i32.const 7))))
    (i32.const 0)))"#;

fn user() -> User {
    let user = User::new();
    user.write("m.wat", MODULE);
    user.write("seeds/pear", "pear");
    user
}

#[test]
fn steps_that_crash_on_a_seed_or_ignore_it_are_not_offered() {
    let user = user();
    user.types("afl-shim inspect m.wat -i seeds | tee m.toml").exits(0).lacks("decode(@").lacks("parse_nothing(@");
    user.types("afl-shim run m.toml -i seeds").exits(0).shows("returned 7");
    user.types("echo '!' > seeds/bang; afl-shim inspect m.wat -i seeds").refuses(&["no steps", "fails on a seed"]);
}

#[test]
fn a_crash_under_guessed_steps_is_not_confirmed_until_the_user_vouches_for_them() {
    let user = user();
    user.types("afl-shim inspect m.wat -i seeds > m.toml && echo '!' > seeds/bang").exits(0);
    let state = || {
        user.types("afl-shim fuzz m.toml -i seeds -V 0").exits(1);
        user.types("afl-shim triage out --json").exits(1).json()[0]["state"].clone()
    };
    assert_eq!(state(), "guessed");
    user.types("afl-shim triage out").lacks("confirmed");
    user.types("sed -i /^guessed/d m.toml");
    assert_eq!(state(), "confirmed");
}
