//! The runtime for `-fsanitize=vptr` and `-fsanitize=undefined`.

use crate::programs::{fits, line_of, report, source, text};
use crate::user::User;

const CHECKED_CASTS: [&str; 7] =
    ["-fno-exceptions", "-Xclang", "-fsanitize=vptr", "-Wl,--allow-undefined", "-lc++", "-lc++abi", "-g"];

/// Each bad cast, the class that it is to, and the object's own.
const BAD_CASTS: [(char, &str, &str); 7] = [
    ('A', "Dog", "Cat"),
    ('B', "Puppy", "Dog"),
    ('C', "Parrot", "Goldfish"),
    ('D', "Parrot", "Pet"),
    ('E', "Dog", "Chimera"),
    ('F', "Duck", "Eagle"),
    ('G', "Mallard", "Duck"),
];

fn in_each_place(cast: char) -> [String; 3] {
    ['h', 's', 'g'].map(|place| format!("{cast}{place}"))
}

#[test]
fn bad_casts_are_crashes_and_good_ones_are_not() {
    let user = User::new();
    let line = line_of("casts.cpp", "kept = static_cast<To *>");
    for (level, engine) in [("-O0", "wasmi"), ("-O2", "wasmtime")] {
        user.compiles(&source("casts.cpp"), "casts.wasm", &[&CHECKED_CASTS[..], &[level]].concat());
        let target = format!("casts.wasm --engine {engine}");
        let good: Vec<_> = ('a'..='j').flat_map(in_each_place).collect();
        for target in [target.clone(), format!("{target} --sanitize")] {
            for (input, run) in good.iter().zip(user.runs(&target, &good)) {
                assert_eq!(report(&run), "ok", "{input} at {level}");
            }
        }

        let bad: Vec<_> = BAD_CASTS.iter().flat_map(|cast| in_each_place(cast.0)).collect();
        for (runs, (cast, to, actual)) in user.runs(&target, &bad).chunks(3).zip(BAD_CASTS) {
            for run in runs {
                let message = text(&run["message"]);
                assert_eq!(run["kind"], "bad-cast", "{cast} at {level}");
                assert!(
                    message.contains(&format!("casts.cpp:{line}:")) && message.contains("downcast of 0x"),
                    "{message}"
                );
                assert!(
                    message.contains(&format!("{to}', but")) && message.ends_with(&format!("'zoo::{actual}'")),
                    "{message}"
                );
                assert!(text(&run["stack"][0]["name"]).contains("cast<"), "{run}");
            }
        }

        assert_eq!(report(&user.runs(&format!("{target} --no-sanitize"), &["ph"])[0]), "ok");
        assert_eq!(user.runs(&target, &["ph"])[0]["kind"], "heap-overflow");
    }
}

#[test]
fn each_undefined_behaviour_is_put_in_words() {
    let expected = [
        ('a', "2147483647 + 1 does not fit 'int'"),
        ('b', "-9223372036854775808 - 1 does not fit 'long long'"),
        ('c', "65536 * 65536 does not fit 'int'"),
        ('d', "division by zero"),
        ('e', "-2147483648 / -1 does not fit 'int'"),
        ('f', "-(-2147483648) does not fit 'int'"),
        ('g', "shift of 1 by 40 places is out of range for 'int'"),
        ('h', "index 4 is out of bounds for 'int[4]'"),
        ('i', "10000000000 does not fit 'int'"),
        ('j', "load of a null pointer to 'int'"),
        ('k', "load of 0x*, which lacks the alignment of 4 for 'int'"),
        ('l', "108 is no value of '*ool'"),
        ('m', "__builtin_unreachable() was reached"),
        ('n', "an array's variable length is -2"),
        ('o', "argument 2 is null, which its function forbids"),
        ('p', "null is returned by a function that promises not to"),
        ('q', "a builtin such as clz or ctz was given 0*"),
        ('r', "pointer arithmetic from 0x0 gives 0x1"),
    ];
    let user = User::new();
    let mut inputs = expected.map(|(input, _)| input.to_string()).to_vec();
    inputs.push("z".to_owned());
    for recovery in ["-fsanitize-recover=all", "-fno-sanitize-recover=all"] {
        let flags = ["-fsanitize=undefined", "-fno-sanitize-link-runtime", "-Wl,--allow-undefined", recovery];
        user.compiles(&source("undefined.c"), "undefined.wasm", &flags);
        let runs = user.runs("undefined.wasm", &inputs);
        for ((input, words), run) in expected.iter().zip(&runs) {
            let marker = if *input == 'p' { "returns_nonnull".to_owned() } else { format!("case '{input}'") };
            let position = format!("undefined.c:{}:", line_of("undefined.c", &marker));
            let said = text(&run["message"]).split_once(&position).and_then(|(_, rest)| rest.split_once(": "));
            assert!(run["kind"] == "undefined-behavior" && said.is_some_and(|(_, said)| fits(said, words)), "{run}");
        }
        assert_eq!(report(&runs[expected.len()]), "ok");
    }
}
