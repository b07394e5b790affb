//! The usual ways in which a package is started.

use crate::inspect::package::declarations::Declarations;
use crate::inspect::package::draft::Setup;
use crate::inspect::package::layout::Package;
use crate::inspect::package::workbench::{Member, MemberKind};
use crate::script_text::quoted;

/// How the name of a function that starts a package begins, the likeliest first.
const STARTING_WORDS: [&str; 9] =
    ["init", "load", "default", "ready", "setup", "instantiate", "create", "start", "get"];
const MOST_STARTERS: usize = 3;
const MOST_MODULES: usize = 3;

/// For each function that may start the package, the ways to call it, the plainest first.
pub fn starting_calls(
    package: &Package,
    declarations: &Declarations,
    setup: &Setup,
    members: &[Member],
) -> Vec<Vec<String>> {
    let is_new = |member: &&Member| !setup.steps.iter().any(|step| step.starts_with(&format!("{}(", member.path)));
    let functions = members.iter().filter(|member| member.kind == MemberKind::Function).filter(is_new);
    let rank = |member: &Member| STARTING_WORDS.iter().position(|word| member.name.to_lowercase().starts_with(word));
    let mut starters: Vec<_> = functions.filter_map(|member| Some((rank(member)?, member))).collect();
    starters.sort_by_key(|(rank, member)| (*rank, member.name.len()));

    // Of several modules, decode.js is likely to want the one with "dec" in its name.
    let stem: String = setup.specifier.rsplit('/').next().unwrap_or_default().chars().take(3).collect();
    let mut modules: Vec<_> = package.modules.iter().collect();
    modules.sort_by_key(|path| !path.rsplit('/').next().is_some_and(|name| name.contains(&stem)));

    let calls_of = |starter: &Member| {
        let mut arguments = vec![String::new()];
        for path in modules.iter().take(MOST_MODULES) {
            let bytes = format!("fs.readFileSync(new URL({}, import.meta.url))", quoted(path));
            let module = format!("new WebAssembly.Module({bytes})");
            arguments.extend(declarations.options_with_module(&starter.name, &module));
            arguments.extend([format!("{{ wasmBinary: {bytes} }}"), bytes, module]);
        }
        arguments.iter().map(|arguments| format!("{}({arguments})", starter.path)).collect()
    };
    starters.into_iter().take(MOST_STARTERS).map(|(_, starter)| calls_of(starter)).collect()
}
