//! Node's rules for finding a module, as options of the resolver.

use oxc_resolver::ResolveOptions;

/// How a module is asked for, which picks among a package's conditional exports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Import,
    Require,
}

/// Unlike Node, `import` also tries extensions and `index.js`, which packages made for bundlers need.
pub fn resolve_options(syntax: Syntax) -> ResolveOptions {
    let condition = if syntax == Syntax::Import { "import" } else { "require" };
    ResolveOptions {
        condition_names: ["node", condition].map(String::from).into(),
        extensions: [".js", ".json", ".node"].map(String::from).into(),
        module_type: true,
        node_path: false,
        ..ResolveOptions::default()
    }
}
