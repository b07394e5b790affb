//! A finding as one file for plain Node: the harness, and then a call of it with the input.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use findings::files;
use serde_json::Value;
use shim_target::Diagnosis;
use wasm_javascript::FileView;

use crate::javascript::copy::make_links;
use crate::script_text::comment;

/// The file imports itself, which works whether it is an ES module or CommonJS, and however it exports `fuzz`.
const CALL: &str = "import('node:url')
  .then((url) => import(url.pathToFileURL(process.argv[1]).href))
  .then((harness) => (harness.fuzz ?? harness.default.fuzz)(Buffer.from(";

/// Writes it beside the harness of the stored copy in `folder`, which `view` shows.
pub fn write(view: &FileView, folder: &Path, input: &[u8], finding: &Diagnosis) -> Result<PathBuf> {
    make_links(folder)?;
    let mut text = view.read(view.harness())?.to_vec();
    text.extend(
        format!("\n{}\n{CALL}'{}', 'base64')));\n", remarks(view, finding), BASE64_STANDARD.encode(input)).bytes(),
    );

    let harness = view.location(view.harness()).canonicalize()?;
    let within = harness.strip_prefix(folder.canonicalize()?).context("the harness lies outside its copy")?;
    let kind = finding.outcome.kind().unwrap_or(finding.outcome.name());
    let name =
        Path::new(&format!("{kind}-{}", files::digest(input))).with_extension(within.extension().unwrap_or_default());
    let path = folder.join(within).with_file_name(name);
    files::write(&path, &text)?;
    Ok(path)
}

fn remarks(view: &FileView, finding: &Diagnosis) -> String {
    let (outcome, message) = (finding.outcome.name(), finding.message.as_deref().unwrap_or_default());
    let mut lines =
        vec![format!("Run this file with node. It gives `fuzz` an input on which afl-shim found a {outcome}:")];
    lines.push(format!("  {message}"));
    if finding.needs_check {
        lines.push("A memory check found it. Node has no such check, so it may run to the end.".to_owned());
    }
    let packages = package_versions(view);
    lines.extend((!packages.is_empty()).then(|| format!("Packages: {}", packages.join(" "))));
    lines.iter().map(|line| comment(line)).collect::<Vec<_>>().join("\n")
}

/// Of the installed packages that have been loaded.
fn package_versions(view: &FileView) -> Vec<String> {
    let is_manifest = |path: &Path| path.ends_with("package.json") && path.iter().any(|name| name == "node_modules");
    let manifests = view.files_read().into_iter().filter(|(path, _)| is_manifest(path));
    let manifests = manifests.filter_map(|(_, bytes)| serde_json::from_slice::<Value>(&bytes).ok());
    manifests.filter_map(|json| Some(format!("{}@{}", json["name"].as_str()?, json["version"].as_str()?))).collect()
}
