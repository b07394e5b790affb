//! The project's own tasks. Each gets the tools that it needs.

#![forbid(unsafe_code)]

mod bench;
mod card;
mod commands;
mod container;
mod dist;
mod firmware;
mod lint;
mod suites;
mod tools;

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use xshell::Shell;

use crate::commands::{cargo, shell};

struct Task {
    name: &'static str,
    arguments: &'static str,
    about: &'static str,
    run: fn(&Shell, &[String]) -> Result<()>,
}

const TASKS: &[Task] = &[
    Task { name: "test", arguments: "[FILTER...]", about: "Run the tests that CI runs", run: suites::test },
    Task {
        name: "accept",
        arguments: "[FILTER...]",
        about: "Run the long campaigns and other slow checks",
        run: suites::accept,
    },
    Task { name: "bench", arguments: "[NAME...]", about: "Run the benchmarks; --help lists them", run: bench::run },
    Task { name: "firmware", arguments: "", about: "Build the Pi's and the Pico's firmware", run: firmware::run },
    Task { name: "image", arguments: "BOOT_DIR ...", about: "Make the image of the Pi's SD card", run: card::run },
    Task { name: "dist", arguments: "", about: "Build the release archive, and print its path", run: dist::run },
    Task {
        name: "container",
        arguments: "[--bootstrap]",
        about: "Build the container image with buildah, and fuzz in it",
        run: container::run,
    },
    Task { name: "lint", arguments: "", about: "Run rustfmt, clippy and the other linters", run: lint::run },
    Task {
        name: "tools",
        arguments: "",
        about: "Get what the tests need, using apt where it must",
        run: |shell, _| suites::get_tools(shell),
    },
    Task {
        name: "afl",
        arguments: "",
        about: "Build AFL++ 4.40c without root, and print its folder",
        run: |shell, _| tools::afl::get(shell).map(|folder| println!("{}", folder.display())),
    },
];

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let name = arguments.first().map_or("help", String::as_str);
    let Some(task) = TASKS.iter().find(|task| task.name == name) else {
        eprintln!("Usage: cargo xtask TASK\n");
        for task in TASKS {
            eprintln!("  {:9} {:12} {}", task.name, task.arguments, task.about);
        }
        let asked_for_help = matches!(name, "help" | "--help" | "-h");
        return ExitCode::from(if asked_for_help { 0 } else { 2 });
    };
    match shell().and_then(|shell| (task.run)(&shell, &arguments[1..])) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
