//! `afl-shim cov`, and its page in a browser.

use std::collections::HashMap;
use std::fs;

use serde_json::{Value, json};
use test_support::{command, paths, succeed};

use crate::programs::{line_of, source};
use crate::user::User;

const HOSTILE: &str = "</pre></summary><script>document.title='owned'</script><img src=x>\"&lt;";

/// Loads the report in Chromium, and gives what `script` returns. It sees the report as `page`.
fn in_browser(user: &User, script: &str) -> Value {
    let probe = format!(
        "<iframe src=out/coverage/report.html width=1200 height=900></iframe><script>onload = async () => {{
            const page = frames[0].document;
            const all = (selector) => [...page.querySelectorAll(selector)];
            const texts = (selector) => all(selector).map((element) => element.textContent.trim());
            const answer = await (async () => {{ {script} }})().catch(String);
            document.body.textContent = 'ANSWER' + encodeURIComponent(JSON.stringify(answer)) + 'ANSWER';
        }};</script>"
    );
    let mut chromium = command("timeout");
    chromium.arg("120").arg(paths::program("chromium"));
    chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]);
    // It stays off the network.
    chromium.args(["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    chromium.arg("--virtual-time-budget=5000").arg(format!("--user-data-dir={}", user.join("profile").display()));
    let dom = succeed(chromium.arg(format!("file://{}", user.write("probe.html", probe).display())));
    let mut parts = dom.split("ANSWER").nth(1).unwrap_or_else(|| panic!("no answer in {dom}")).split('%');
    let mut answer = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        answer.push(u8::from_str_radix(&part[..2], 16).unwrap());
        answer.extend(part[2..].bytes());
    }
    serde_json::from_slice(&answer).unwrap()
}

#[test]
fn lines_and_functions_of_a_c_program() {
    let user = User::new();
    user.compiles(&source("shop.c"), "shop.wasm", &["-g", "-O0"]);
    user.has_campaign("shop.wasm", &[b"x", b"a", b"d((1"], &[b"d0"]);
    let screen = user.types("afl-shim cov out").exits(0).shows("out/coverage/report.html").lacks("dlmalloc");
    assert!(screen.stdout.lines().any(|line| line.contains("0/1") && line.ends_with("refund")), "{}", screen.stdout);

    let lcov = fs::read_to_string(user.join("out/coverage/lcov.info")).unwrap();
    assert!(!lcov.contains("dlmalloc"));
    let record = lcov.split("end_of_record").find(|record| record.contains("shop.c\n")).unwrap();
    let counts: HashMap<_, _> = record.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(',')).collect();
    for (marker, count) in [
        ("The division", "4"),
        ("The end.", "2"),
        ("One way only", "2"),
        ("Never reached", "0"),
        ("Also never", "0"),
        ("The use", "0"),
    ] {
        assert_eq!(counts[line_of("shop.c", marker).to_string().as_str()], count, "{marker}");
    }
    assert!(record.contains("FNDA:4,nest\n") && record.contains("FNDA:0,refund\n"), "{record}");
    user.types("afl-shim cov out --libc -o with-libc").exits(0).shows("dlmalloc");
    assert!(fs::read_to_string(user.join("with-libc/lcov.info")).unwrap().contains("dlmalloc"));

    let seen = in_browser(
        &user,
        "const shows = (name) => all('summary .name').some((one) => one.textContent == name && one.checkVisibility());
        const libc = [shows('dlmalloc')];
        page.getElementById('libraries').click();
        libc.push(shows('dlmalloc'));
        const link = all('td a').find((link) => link.parentNode.textContent.includes('One way only'));
        const line = page.querySelector(link.getAttribute('href'));
        const opened = [line.checkVisibility()];
        link.click();
        await new Promise((resolve) => setTimeout(resolve, 500));
        opened.push(line.checkVisibility());
        return {
            libc, opened, own: shows('nest'), branch: line.className,
            leadsTo: link.parentNode.nextSibling.textContent.includes('Also never reached'), findings: texts('.finding b'),
            missed: texts('.missed').some((text) => text.includes('Also never reached')),
            curve: page.querySelector('.curve').getBBox().height > 0,
            deadLinks: all('a').filter((link) => !page.querySelector(link.getAttribute('href'))).length,
            fetched: frames[0].performance.getEntriesByType('resource').length,
        };",
    );
    let expected = json!({
        "libc": [false, true], "opened": [false, true], "own": true, "branch": "one-way", "findings": ["integer"],
        "leadsTo": true, "missed": true, "curve": true, "deadLinks": 0, "fetched": 0,
    });
    assert_eq!(seen, expected);
}

#[test]
fn wat_is_marked_exactly_and_a_modules_text_stays_text() {
    let user = User::new();
    let name = format!("{}\\1b[2J\\n1. forged", HOSTILE.replace('"', "\\\""));
    user.write(
        "marks.wat",
        format!(
            r#"(module
            (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
            (memory (export "memory") 1) (data (i32.const 0) "\10\00\00\00\64\00\00\00") (data (i32.const 16) "panic: {name}")
            (func $"{name}" (drop (call $write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 8))) unreachable)
            (func (export "f") (param $n i32)
              (if (i32.eq (local.get $n) (i32.const 9)) (then (call 1)))
              (if (i32.eq (local.get $n) (i32.const 50)) (then (drop (i64.const 1))) (else (drop (i64.const 2))))
              (block $done
                (block $two (block $one (br_table $one $two $done (local.get $n))) (drop (i64.const 3)) (br $done))
                (drop (i64.const 4)) (return))
              (loop $again (drop (i64.const 5)) (br_if $again (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 3))))
              (drop (i64.const 6)) (return) (drop (i64.const 7))))"#
        ),
    );
    user.has_campaign("marks.wat f", &[&[0], &[5]], &[&[9]]);
    let function = user.types("afl-shim cov out --json").exits(0).json().remove(0);
    assert_eq!([&function["edges_reached"], &function["edges"], &function["one_way_branches"]], [8, 10, 1]);
    for command in ["cov", "triage"] {
        user.types(&format!("afl-shim {command} out")).shows(HOSTILE).lacks("\x1b").lacks("\n1. forged");
    }
    assert!(!user.join("out/coverage/lcov.info").exists());

    let seen = in_browser(
        &user,
        r"const constants = (selector) => texts(selector).join(' ').match(/(?<=i64.const )\d/g).join('');
        return {
            ran: constants('div.ran'), missed: constants('div.missed'), oneWay: all('div.one-way').length,
            planted: all('script, img').length, title: page.title, names: texts('summary .name'),
        };",
    );
    assert_eq!([&seen["ran"], &seen["missed"], &seen["title"]], ["2356", "147", "marks.wat: afl-shim report"]);
    assert_eq!([&seen["oneWay"], &seen["planted"]], [1, 0]);
    let names = seen["names"].as_array().unwrap();
    assert_eq!(names.iter().filter(|name| name.as_str().unwrap().contains(HOSTILE)).count(), 2, "{names:?}");
}

#[test]
fn a_file_that_is_no_source_code_stays_out_of_the_page() {
    let user = User::new();
    let secret = user.write("password.txt", "hunter2\n".repeat(5));
    let code = format!(
        "#line 1 \"{}\"\nint LLVMFuzzerTestOneInput(char *data, int size) {{ return size; }}",
        secret.display()
    );
    user.compiles(&user.write("nosy.c", code), "nosy.wasm", &["-g"]);
    user.has_campaign("nosy.wasm", &[b"x"], &[]);
    user.types("afl-shim cov out").exits(0);
    let page = fs::read_to_string(user.join("out/coverage/report.html")).unwrap();
    assert!(page.contains("password.txt") && !page.contains("hunter2"));
}
