//! `afl-shim inspect`: what a module is, and a harness to start from.

use std::path::PathBuf;

use anyhow::Result;
use shim_cli::{Verdict, shell, terminal};
use shim_target::text::{count, one_line};
use wasm_harness::Harness;

use crate::flags::is_harness_file;
use crate::inspect::inspection::{Inspection, Item, inspect};

/// Of each list, unless all are asked for.
const MOST_LINES: usize = 60;

#[derive(clap::Args)]
#[command(after_help = "The output is a harness file, with the rest in comments: afl-shim inspect m.wasm > m.toml")]
pub struct Args {
    /// A .wasm or .wat module, or a harness (.toml) that names one
    module: PathBuf,
    /// The module's JavaScript, where it does not lie beside the module
    #[arg(long, value_name = "FILE")]
    glue: Option<PathBuf>,
    /// Cut no list short
    #[arg(long)]
    all: bool,
}

pub fn run(args: &Args) -> Result<Verdict> {
    let mut given =
        if is_harness_file(&args.module) { Harness::read(&args.module)? } else { Harness::of_module(&args.module) };
    given.glue = args.glue.clone().or(given.glue);
    let inspection = terminal::while_showing("Reading the module", || inspect(&given))?;
    let most = if args.all { usize::MAX } else { MOST_LINES };
    for line in comments(&inspection, most) {
        terminal::say(format!("# {}", one_line(&line)).trim_end())?;
    }
    terminal::say(inspection.harness.to_toml()?.trim_end())?;
    Ok(Verdict::Clean)
}

fn comments(inspection: &Inspection, most: usize) -> Vec<String> {
    let module = &inspection.harness.module;
    let (bytes, functions) =
        (count(inspection.bytes, "byte", "bytes"), count(inspection.functions, "function", "functions"));
    let mut initialisers = inspection.initialisers.clone();
    initialisers.dedup();
    let mut lines = vec![
        format!("{}: {bytes}, {functions}", module.display()),
        format!("Toolchain:   {}", inspection.toolchain),
        format!("Allocator:   {}", inspection.allocator.as_deref().unwrap_or("none found; data goes in new pages")),
        format!("Initialiser: {}", if initialisers.is_empty() { "none".to_owned() } else { initialisers.join(", ") }),
    ];
    match &inspection.glue {
        Some(glue) => lines.push(format!("Glue:        {}", glue.display())),
        None if inspection.lacks_glue => {
            lines.push("Glue:        none beside the module; --glue FILE tells more than the code can".to_owned());
        }
        None => {}
    }
    for (title, items) in [
        ("Imports (a stub only returns 0)", table(&inspection.imports, true)),
        ("Exports", table(&inspection.exports, false)),
        ("Registered with embind", inspection.embind.clone()),
        ("Likely entry points", inspection.entries.clone()),
    ] {
        if !items.is_empty() {
            lines.extend([String::new(), format!("{title}:")]);
            lines.extend(items.iter().take(most).map(|item| format!("  {item}")));
            lines.extend((items.len() > most).then(|| format!("  and {} more (--all)", items.len() - most)));
        }
    }
    lines.push(String::new());
    lines.push(match inspection.harness.call.is_empty() {
        _ if inspection.is_unambiguous => {
            format!("This needs no harness: afl-shim fuzz {}", shell::quote(module.as_os_str()))
        }
        true => "No export looks as if it took an input. Add the steps as call = ['...'].".to_owned(),
        false => "The steps are a guess. Try them with: afl-shim run FILE.toml --input SEED --trace".to_owned(),
    });
    lines
}

/// Stubs come first, since they are what may need a decision.
fn table(items: &[Item], with_roles: bool) -> Vec<String> {
    let mut items: Vec<&Item> = items.iter().collect();
    items.sort_by_key(|item| item.role.is_some());
    let name = |item: &Item| match &item.true_name {
        Some(true_name) if *true_name != item.name => format!("{} <{true_name}>", item.name),
        _ => item.name.clone(),
    };
    let width = items.iter().map(|item| name(item).len()).max().unwrap_or(0).min(40);
    let line = |item: &&Item| {
        let role = match item.role {
            Some(role) => format!("  = {role}"),
            None if with_roles && item.is_function => "  stub".to_owned(),
            None => String::new(),
        };
        format!("{:width$}  {}{role}", name(item), item.ty)
    };
    items.iter().map(line).collect()
}
