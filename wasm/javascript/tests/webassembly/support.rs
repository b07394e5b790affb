//! Harnesses from text.

use shim_target::{Crash, Outcome, Target};
use wasm_harness::Options;
use wasm_javascript::{FileView, JavaScriptTarget};

const PRELUDE: &str = "
    const make = (bytes, env) => new WebAssembly.Instance(new WebAssembly.Module(bytes), { env }).exports;
    const failure = (work) => { try { work(); } catch (error) { return error.name; } };
";

pub struct Harness {
    pub target: JavaScriptTarget,
    _folder: tempfile::TempDir,
}

/// All that a run shows.
#[derive(Debug, PartialEq)]
pub struct Run {
    pub outcome: Outcome,
    pub result: String,
    /// Each byte of the map that is set, with its count.
    pub hits: Vec<(usize, u8)>,
}

impl Harness {
    /// Each module is a name for its bytes, and its text.
    pub fn new(modules: &[(&str, &str)], source: &str) -> Self {
        Self::with(&Options { timeout_ms: 20_000, ..Options::default() }, modules, source).unwrap()
    }

    pub fn with(options: &Options, modules: &[(&str, &str)], source: &str) -> anyhow::Result<Self> {
        let define = |(name, text): &(&str, &str)| {
            format!("const {name} = new Uint8Array({:?});\n", wat::parse_str(text).unwrap())
        };
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("fuzz.mjs");
        std::fs::write(&path, modules.iter().map(define).collect::<String>() + PRELUDE + source)?;
        let mut target = JavaScriptTarget::open(FileView::of_harness(&path)?, options)?;
        target.prepare()?;
        Ok(Self { target, _folder: folder })
    }

    pub fn run(&mut self, input: &[u8]) -> Run {
        let mut map = vec![0; self.target.map_size()];
        let outcome = self.target.run(input, &mut map).unwrap();
        let hits = map.into_iter().enumerate().filter(|&(_, count)| count != 0).collect();
        Run { outcome, result: self.target.results().concat(), hits }
    }

    #[track_caller]
    pub fn result(&mut self, input: &[u8]) -> String {
        let run = self.run(input);
        assert_eq!(run.outcome, Outcome::Ok);
        run.result
    }

    #[track_caller]
    pub fn crash(&mut self, input: &[u8]) -> Crash {
        match self.run(input).outcome {
            Outcome::Crash(crash) => *crash,
            other => panic!("{other:?} is no crash"),
        }
    }
}

/// What `body` returns, as the body of `fuzz`.
#[track_caller]
pub fn result_of(modules: &[(&str, &str)], body: &str) -> String {
    Harness::new(modules, &format!("export async function fuzz() {{ {body} }}")).result(b"x")
}
