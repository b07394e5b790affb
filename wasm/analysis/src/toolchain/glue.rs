//! Reads the JavaScript that Emscripten, wasm-bindgen or AssemblyScript made for a module.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use wasm_harness::{Harness, Role};
use wasm_module::types::shape;
use wasm_module::{Engine, Module, files};
use wasmparser::FuncType;

use crate::analysed::AnalysedModule;
use crate::known_imports::{NEVER_RETURNS, RETURNS};
use crate::toolchain::javascript::{self, is_in_name, pattern, skip_blanks, split_expression, split_name};
use crate::toolchain::kind::Toolchain;
use crate::toolchain::{assemblyscript, bindgen};

const MAX_GLUE_MIB: u64 = 64;
/// Of the scripts in a module's folder, the likeliest first.
const MAX_CANDIDATES: usize = 16;
/// Of the objects that start like a table of imports, and of the definitions of one name.
const MAX_TRIES: usize = 64;
/// `exit` passes its status to `proc_exit`, and that to the constructor of `ExitStatus`.
const CALLS_TO_EXIT_STATUS: usize = 2;

/// The true name of a file function that we cannot tell from the others: it fails with ENOSYS.
const FAILING_WASI_CALL: &str = "returns 52";

pub struct Glue {
    pub path: PathBuf,
    pub text: String,
}

/// The glue that a harness's module would be read with. Whoever copies the module must copy this too.
pub fn find_glue(harness: &Harness) -> Result<Option<PathBuf>> {
    Ok(Glue::of(&AnalysedModule::new(Module::load(&harness.module, Engine::Wasmtime)?), harness)?.map(|glue| glue.path))
}

impl Glue {
    /// The one that the harness names, else one beside the module.
    pub fn of(module: &AnalysedModule, harness: &Harness) -> Result<Option<Self>> {
        let toolchain = Toolchain::of(module);
        let fits = |glue: &Self| match toolchain {
            Toolchain::WasmBindgen => bindgen::is_glue(&glue.text, module),
            Toolchain::AssemblyScript => assemblyscript::is_glue(&glue.text, module),
            _ => glue.import_table(module).is_some(),
        };
        if !toolchain.has_glue() {
            return Ok(None);
        }
        if let Some(path) = &harness.glue {
            let glue = Self::read(path)?;
            ensure!(fits(&glue), "{} is not this module's glue: it has other imports or exports", path.display());
            return Ok(Some(glue));
        }
        // All minified modules of a size have the same import names, so the file's name must agree too.
        let file_name = harness.module.file_name().unwrap_or_default().to_string_lossy();
        let scripts = scripts_beside(&harness.module).into_iter().take(MAX_CANDIDATES);
        let mut glues = scripts.filter_map(|(is_namesake, path)| Some((is_namesake, Self::read(&path).ok()?)));
        Ok(glues.find(|(is_namesake, glue)| (*is_namesake || glue.mentions(&file_name)) && fits(glue)).map(|it| it.1))
    }

    fn read(path: &Path) -> Result<Self> {
        let bytes = files::read_limited(path, "glue", MAX_GLUE_MIB)?;
        Ok(Self { path: path.to_owned(), text: String::from_utf8_lossy(&bytes).into_owned() })
    }

    fn mentions(&self, file_name: &str) -> bool {
        self.text.match_indices(file_name).any(|(at, _)| self.text[..at].ends_with(['"', '\'', '`', '/']))
    }

    /// The object that has a key for each import, and no others.
    fn import_table(&self, module: &AnalysedModule) -> Option<HashMap<&str, &str>> {
        let wanted: HashSet<&str> = module.imports.iter().map(|import| import.name.as_str()).collect();
        let objects = self.text.match_indices('{').map(|(at, _)| &self.text[at + 1..]);
        let likely = objects.filter(|object| {
            let start = &object[..object.floor_char_boundary(64)];
            let (key, rest) = split_name(skip_blanks(start).trim_start_matches(['"', '\'']));
            wanted.contains(key) && rest.trim_start_matches(['"', '\'', ' ']).starts_with(':')
        });
        // Minified code has labels like `{a:{`, which are no objects.
        let tables = likely.take(MAX_TRIES * MAX_TRIES).filter_map(javascript::list);
        let mut tables = tables.map(|items| items.into_iter().map(javascript::property).collect::<HashMap<_, _>>());
        tables.find(|table| table.len() == wanted.len() && table.keys().all(|key| wanted.contains(key)))
    }

    /// By function index.
    pub fn true_names(&self, module: &AnalysedModule) -> HashMap<u32, String> {
        let table = self.import_table(module).unwrap_or_default();
        let definitions = self.definitions(table.values().copied().filter(|value| is_mangled(value)).collect());
        let mut names = self.export_names(module);
        for (index, (import, signature)) in (0..).zip(module.imported_functions()) {
            let name = match table.get(import.name.as_str()) {
                None => None,
                Some(value) if is_mangled(value) => {
                    // Other scopes may use the same short name.
                    let meanings = definitions.get(value).into_iter().flatten();
                    let meanings: HashSet<_> = meanings.filter_map(|text| name_by_body(text, signature)).collect();
                    if meanings.len() == 1 { meanings.into_iter().next() } else { None }
                }
                Some(value) if value.chars().all(is_in_name) => Some(c_name(value).to_owned()),
                Some(value) => name_by_body(value, signature),
            };
            names.extend(name.map(|name| (index, name)));
        }
        names
    }

    /// Of the imports that are known only never to return, those that the glue shows to be `exit`.
    pub fn exits(&self, module: &AnalysedModule) -> Vec<u32> {
        let is_open = |index: &u32| module.true_names.get(index).is_some_and(|name| name == NEVER_RETURNS);
        let open = (0..).zip(module.imported_functions()).filter(|(index, _)| is_open(index));
        let exits = open.filter(|(_, (import, _))| {
            let value = self.import_table(module).and_then(|table| table.get(import.name.as_str()).copied());
            value.is_some_and(|value| self.ends_in_exit(value, CALLS_TO_EXIT_STATUS))
        });
        exits.map(|(index, _)| index).collect()
    }

    /// Whether `value`, a function or its name, hands its first argument on as an exit status.
    fn ends_in_exit(&self, value: &str, calls: usize) -> bool {
        let functions = match value.chars().all(is_in_name) {
            true if self.text.contains(&format!(r#"class {value}{{name="ExitStatus""#)) => return true,
            true => self.definitions([value].into()).into_values().flatten().collect(),
            false => vec![value],
        };
        let parameter = pattern(r"^(?:function\s*[\w$]*)?\s*\(?\s*([\w$]+)");
        let call = pattern(r"([\w$]+)\(([\w$]+)\)");
        functions.into_iter().any(|function| {
            let (Some(status), Some((_, body))) = (parameter.captures(function), javascript::function(function)) else {
                return false;
            };
            let mut callees = call.captures_iter(body).filter(|call| calls > 0 && call[2] == status[1]);
            body.contains("terminated with exit(") || callees.any(|call| self.ends_in_exit(&call[1], calls - 1))
        })
    }

    /// The expressions that are assigned to each of `names`, and the functions declared with them.
    fn definitions<'a>(&'a self, names: HashSet<&str>) -> HashMap<&'a str, Vec<&'a str>> {
        let mut definitions: HashMap<&str, Vec<&str>> = HashMap::new();
        let starts =
            pattern(r"function\s+([\w$]+)\s*\(|[,;\s]([\w$]+)\s*=\s*(function\b|\([\w$,\s]*\)\s*=>|[\w$]+\s*=>)");
        for found in starts.captures_iter(if names.is_empty() { "" } else { &self.text }) {
            let Some(name) = found.get(1).or(found.get(2)).filter(|name| names.contains(name.as_str())) else {
                continue;
            };
            let known = definitions.entry(name.as_str()).or_default();
            if known.len() < MAX_TRIES {
                let start = found.get(3).unwrap_or(found.get_match()).start();
                known.push(split_expression(&self.text[start..]).map_or("", |(expression, _)| expression));
            }
        }
        definitions
    }

    /// From assignments such as `_malloc = wasmExports["D"]` and `f._sqlite3_exec = Z.Q`.
    fn export_names(&self, module: &AnalysedModule) -> HashMap<u32, String> {
        let assignment = pattern(concat!(
            r#"\b(_[\w$]{3,}|stack[A-Z]\w+|setThrew|setTempRet0|dynCall_\w+)(?:["']\])?\s*=\s*"#,
            r#"([\w$]+(?:\.asm|\[["']asm["']\])?)(?:\.([\w$]{1,3})[^\w$.]|\[["']([\w$]{1,3})["']\][^.\[])"#
        ));
        let mut by_object: HashMap<&str, HashMap<u32, String>> = HashMap::new();
        for found in assignment.captures_iter(&self.text) {
            let (_, [name, object, export]) = found.extract();
            if let Some(export) = module.find_function(export) {
                by_object.entry(object).or_default().insert(module.exports[export].index, c_name(name).to_owned());
            }
        }
        by_object.into_iter().max_by_key(|(object, names)| (names.len(), *object)).unwrap_or_default().1
    }
}

/// Each with whether it has the module's name. Those come first.
fn scripts_beside(module: &Path) -> Vec<(bool, PathBuf)> {
    let folder = module.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().trim_end_matches("_bg").to_owned();
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_script = |path: &PathBuf| path.extension().is_some_and(|it| it == "js" || it == "mjs" || it == "cjs");
    let scripts = paths.filter(|path| is_script(path) && path.is_file());
    let mut scripts: Vec<_> = scripts.map(|path| (stem(&path) == stem(module), path)).collect();
    scripts.sort_by(|one, other| other.0.cmp(&one.0).then(one.1.cmp(&other.1)));
    scripts
}

fn is_mangled(value: &str) -> bool {
    value.len() <= 3 && value.chars().all(is_in_name)
}

/// The glue puts an underscore before the name of each C function.
fn c_name(name: &str) -> &str {
    name.strip_prefix('_').unwrap_or(name)
}

/// Lets the code say which file function an import is.
pub fn refine(from_glue: &mut String, from_code: &str) {
    if from_glue == FAILING_WASI_CALL && from_code.starts_with("fd_") || from_code.starts_with(&format!("{from_glue}_"))
    {
        from_code.clone_into(from_glue);
    }
}

/// Tells a function of Emscripten's library by the strings and properties that no minifier changes.
fn name_by_body(function: &str, signature: &FuncType) -> Option<String> {
    let (parameters, body) = javascript::function(function)?;
    if parameters > signature.params().len() {
        return None;
    }
    let body = body.replace(char::is_whitespace, "");
    let has = |text: &str| body.contains(text);
    let shape = shape(signature);
    let name = match shape.as_str() {
        "iiii:" if has("Assertionfailed") => "__assert_fail",
        ":" if has("noexceptiontothrow") => "__cxa_rethrow",
        ":" if ["throwInfinity", "throw1/0", "throw\"longjmp\""].iter().any(|text| has(text)) => {
            "_emscripten_throw_longjmp"
        }
        "i:" if has("Unexpectedexceptionthrown") => "__cxa_call_unexpected",
        "i:" if has("set_rethrown(") => "__cxa_rethrow_primary_exception",
        ":i" if has(".length") && has(".get_type()") => "__cxa_current_exception_type",
        ":i" if has(".length") && has(".excPtr") => "__cxa_current_primary_exception",
        "i:i" if has("+24)+24") || has("+16)+16") => "__cxa_allocate_exception",
        "iii:" | "iii:i" if has(".copyWithin(") => "emscripten_memcpy_js",
        _ if has("ErrnoError") && has("return-") => "__syscall",
        "i:i" if has("ErrnoError") && !has("fsync") => "fd_close",
        _ if has("ErrnoError") => FAILING_WASI_CALL,
        _ if Role::Gmtime.fits(signature) && (has(".getSeconds()") || has(".getUTCSeconds()")) => "_gmtime_js",
        _ if shape.ends_with(':') && has(".getTimezoneOffset()") => "_tzset_js",
        "i:i" | "i:I" if has(".getTime()") => "_mktime_js",
        _ if has("catch(") && has("+0)throw") => "invoke_*",
        _ => {
            let value = body.trim_start_matches('{').trim_start_matches("return").trim_end_matches([';', '}']);
            let number = if value.is_empty() { Ok(0) } else { value.parse::<i64>() };
            return number.ok().filter(|_| parameters == signature.params().len()).map(|it| format!("{RETURNS}{it}"));
        }
    };
    Some(name.to_owned())
}
