//! A web application from its harness to its report, on the example and a real PostgreSQL.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::Value;
use test_support::{Afl, repository, wait_until};

use crate::user::{User, send};

fn with_example(user: User) -> User {
    user.types(&format!("cp {}/*.* .", repository("examples/web").display())).exits(0);
    user
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[test]
fn the_example_gives_up_its_four_bugs_and_each_stands_alone() {
    let user = with_example(User::new());
    // The search shares its time by the clock, so on a busy machine it may need more inputs.
    let enough = [4000, 12_000, 24_000].into_iter().find_map(|inputs| {
        user.types(&format!("afl-shim fuzz api.toml -- -s {inputs} -E {inputs}")).exits(1);
        Some(user.status("out")).filter(|status| status["findings"].as_u64() >= Some(4))
    });
    let status = enough.expect("fewer than four findings");
    assert_eq!((&status["operations"], &status["operations_succeeded"]), (&6.into(), &6.into()));
    assert!(status["requests"].as_u64().unwrap() > 2000, "{status}");
    assert_eq!(status["stability"], Value::Null);

    let findings = user.types("afl-shim triage out --json").exits(1).json();
    let finding = |kind: &str, words: &str| {
        let found =
            findings.iter().find(|finding| finding["kind"] == kind && text(&finding["message"]).contains(words));
        found.unwrap_or_else(|| panic!("no {kind} with {words:?} in {findings:#?}"))
    };
    let division = finding("exception", "ZeroDivisionError");
    assert_eq!((text(&division["stack"][0]["file"]), text(&division["stack"][0]["name"])), ("notes.py", "list_notes"));
    let expected = [
        division,
        finding("exception", "KeyError"),
        finding("sql-injection", "notes"),
        finding("hang", "`query days`"),
    ];
    for finding in expected {
        assert_eq!(
            (text(&finding["state"]), text(&finding["restarted"]["agreement"])),
            ("confirmed", "same"),
            "{finding:#}"
        );
        assert!(finding["curl"].as_array().unwrap().len() <= 3, "{finding:#}");
    }

    // The commands show the fault on an application that afl-shim has sent nothing to.
    let commands = Vec::from_iter(division["curl"].as_array().unwrap().iter().map(text)).join("\n");
    user.write("curl.sh", format!("URL=http://127.0.0.1:$PORT\n{{\n{commands}\n}} >answers\necho X: y"));
    user.types("(cat api.toml; echo 'login = \"sh curl.sh\"') >curl.toml && afl-shim run curl.toml").exits(0);
    assert!(fs::read_to_string(user.join("answers")).unwrap().contains("A server error occurred"));

    let report = user.types("afl-shim cov out").exits(0).stdout;
    assert!(report.contains("of 6 operations") && report.contains("GET /reminders"), "{report}");
    let lcov = fs::read_to_string(user.join("out/coverage/lcov.info")).unwrap();
    assert!(lcov.contains("/notes.py\n") && lcov.contains(",0\n"), "{lcov}");

    user.types("sed -i 's|// per_page|// max(per_page, 1)|' notes.py").exits(0);
    let left = user.types("afl-shim fuzz api.toml -V 0").exits(1).stdout;
    assert!(left.contains("KeyError") && !left.contains("ZeroDivisionError"), "{left}");
    assert_eq!(user.processes(), [0; 0]);
}

#[test]
fn each_input_starts_from_the_same_rows() {
    let user = with_example(User::new());
    user.write("baseline.txt", "POST /notebooks\n  json {\"name\": \"first\"}\n");
    let add = "POST /notebooks\n  json {\"name\": \"second\"}\n\nDELETE /notebooks/1\n\nGET /notebooks\n";
    user.write("in/1", add);
    user.write("in/2", add);
    user.write("in/3", "GET /notebooks\n");
    let runs = user.types("afl-shim run api.toml --baseline baseline.txt -i in --trace --json").exits(0).json();
    assert_eq!(runs[0]["trace"][2], r#"GET /notebooks: 200 [{"id": "2", "name": "second"}]"#);
    assert_eq!(runs[0]["trace"], runs[1]["trace"]);
    assert_eq!(runs[2]["trace"][0], r#"GET /notebooks: 200 [{"id": "1", "name": "first"}]"#);

    user.write("typo", "GET /notebooks\n  qeury a = 1\n");
    user.types("afl-shim run api.toml -i typo").exits(2).shows("line 2");
}

#[test]
fn two_instances_of_an_old_afl_each_have_their_own_application() {
    let user = with_example(User::with(Afl::Debian));
    user.types(
        "sed -i 's|^start = \"|&echo $DATABASE_URL >>starts; |' api.toml; echo \"exclude = ['/reminders']\" >>api.toml",
    )
    .exits(0);
    user.types("afl-shim fuzz api.toml -j 2 -- -E 600").exits(1);
    let starts = fs::read_to_string(user.join("starts")).unwrap();
    assert_eq!(starts.lines().collect::<std::collections::HashSet<_>>().len(), 3, "{starts}");
    let status = user.status("out");
    assert_eq!((&status["instances"], &status["operations"]), (&2.into(), &5.into()));
}

#[test]
fn nothing_is_left_after_sigkill_and_a_dead_database_is_no_finding() {
    let user = with_example(User::new());
    user.types("echo \"exclude = ['/reminders|/notes|POST']\" >>api.toml").exits(0);
    let temporary =
        tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755)).tempdir().unwrap();
    let job = user.starts(&format!("env TMPDIR={} afl-shim fuzz api.toml", temporary.path().display()));
    let fuzzer = user.waits_for_fuzzer("out/default", None);
    let servers = || -> Vec<i32> {
        let pids =
            user.types(&format!("find {} -name postmaster.pid -exec head -qn1 {{}} +", temporary.path().display()));
        pids.stdout.lines().map(|pid| pid.parse().unwrap()).collect()
    };
    let first = servers();
    assert_eq!(first.len(), 2);
    first.iter().for_each(|&server| send(server, Signal::SIGQUIT));
    wait_until("the instance has a new database", || servers().iter().any(|server| !first.contains(server)));
    let requests = || user.status("out")["requests"].as_u64().unwrap();
    let before = requests();
    wait_until("the campaign goes on", || requests() > before + 50);
    assert_eq!(user.status("out")["crashes"], 0);

    let running = servers();
    send(fuzzer, Signal::SIGKILL);
    job.stop(Signal::SIGKILL);
    wait_until("all is gone", || user.processes().is_empty() && fs::read_dir(&temporary).unwrap().count() == 0);
    assert!(running.iter().all(|server| !fs::exists(format!("/proc/{server}")).unwrap()));
}

#[test]
fn an_application_that_ignores_our_database_is_not_fuzzed() {
    let user = crate::web_guards::with_mock(&["/a"], "database = 'temporary'");
    user.types("afl-shim fuzz api.toml").exits(2).shows("has not used the database at $DATABASE_URL");
}

#[test]
fn a_failed_start_names_its_stage_and_shows_the_output() {
    let user = with_example(User::new());
    let fails = |start: &str| {
        user.write("api.toml", format!("[http]\nspec = 'openapi.yaml'\nstart = '''{start}'''"));
        user.types("afl-shim fuzz api.toml")
    };
    fails("echo no such module >&2; exit 3").exits(2).shows("plain stage").shows("| no such module");
    fails("python3 -m http.server $PORT &").exits(2).shows("must stay in the foreground");
    let dislikes_agents =
        "test -z \"$NODE_OPTIONS\" || { echo go away; exit 1; }; python3 -m http.server -b 127.0.0.1 $PORT";
    fails(dislikes_agents).exits(2).shows("fails with the agent").shows("| go away");
    assert!(!user.join("out").exists());
}

#[test]
fn inspect_drafts_a_harness_that_needs_only_its_command() {
    let user = with_example(User::new());
    user.types("afl-shim fuzz openapi.yaml").exits(2).shows("afl-shim inspect openapi.yaml");
    user.types("afl-shim inspect openapi.yaml >draft.toml").exits(0);
    user.types("afl-shim run draft.toml").exits(2).shows("add `start`");
    user.types("sed -i 's|^start = .*|start = \"python3 notes.py migrate \\&\\& python3 notes.py\"|' draft.toml")
        .exits(0);
    user.types("afl-shim run draft.toml").exits(0).shows("returned 200");

    user.write("broken.yaml", "openapi: 3.0.0\npaths:\n  /a: [\n");
    user.types("afl-shim inspect broken.yaml").exits(2).shows("broken.yaml").shows("line");
    user.write("typo.toml", "[http]\nstrat = 'x'\n");
    user.types("afl-shim fuzz typo.toml").exits(2).shows("typo.toml:2:1").shows("did you mean `start`");
}
