//! All that WASI remembers for one instance.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use wasm_module::files;

use crate::descriptor::Descriptor;
use crate::setup::{WasiSetup, arguments, input_path};
use crate::tree::{Node, ROOT, Tree};

/// The module's calendar starts on 1 January 2024.
pub const EPOCH_NANOS: u64 = 1_704_067_200 * 1_000_000_000;
const MAX_EXTRA_FILE_MIB: u64 = 256;
const OUTPUT_KEPT: usize = 8 << 10;

#[derive(Clone)]
pub struct Wasi {
    pub strings: Arc<Strings>,
    pub tree: Arc<Tree>,
    pub descriptors: Vec<Option<Descriptor>>,
    pub elapsed_nanos: u64,
    random_state: u64,
    pub input: Vec<u8>,
    pub output: Output,
    /// Whether any call was made since the last restore.
    pub is_changed: bool,
}

pub struct Strings {
    pub arguments: Vec<String>,
    pub environment: Vec<String>,
}

/// The end of what a module has printed.
#[derive(Clone, Default)]
pub struct Output {
    bytes: Vec<u8>,
    ends_on_stdout: bool,
}

impl Output {
    pub fn push(&mut self, bytes: &[u8]) {
        self.ends_on_stdout &= bytes.is_empty();
        self.bytes.extend_from_slice(&bytes[bytes.len().saturating_sub(OUTPUT_KEPT)..]);
        if self.bytes.len() > 4 * OUTPUT_KEPT {
            self.bytes.drain(..self.bytes.len() - OUTPUT_KEPT);
        }
    }

    pub fn push_stdout(&mut self, bytes: &[u8]) {
        self.push(bytes);
        self.ends_on_stdout |= !bytes.is_empty();
    }

    /// Whether the last of [`Output::bytes`] went to standard output.
    pub fn ends_on_stdout(&self) -> bool {
        self.ends_on_stdout
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[self.bytes.len().saturating_sub(OUTPUT_KEPT)..]
    }
}

impl Wasi {
    pub fn new(setup: &WasiSetup, module: &Path) -> Result<Self> {
        let input_path = input_path(setup);
        let names_input = setup.args.iter().any(|argument| argument.contains("@@"));

        let mut tree = Tree::new();
        let mut create = |path: &str, node: Node| {
            tree.create_path(path, node).map_err(|errno| anyhow!("the module cannot have a file {path:?} ({errno:?})"))
        };
        let stdin = create("/dev/stdin", if names_input { Node::Null } else { Node::Input })?;
        let stdout = create("/dev/stdout", Node::Output)?;
        let stderr = create("/dev/stderr", Node::Output)?;
        create("/dev/null", Node::Null)?;
        create("/dev/random", Node::Random)?;
        create("/dev/urandom", Node::Random)?;
        create("/tmp", Node::Directory { parent: ROOT, entries: Default::default() })?;
        if names_input || setup.input_name.is_some() {
            create(&input_path, Node::Input)?;
        }
        for (name, source) in &setup.files {
            let bytes = Arc::new(files::read_limited(source, "WASI file", MAX_EXTRA_FILE_MIB)?);
            create(name, Node::File { bytes, is_read_only: true })?;
        }

        let strings = Strings {
            arguments: arguments(setup, module),
            environment: setup.env.iter().map(|(name, value)| format!("{name}={value}")).collect(),
        };
        // Old C libraries find relative paths only through ".".
        let preopened =
            ["/", "."].map(|name| Descriptor { preopened_as: Some(name), ..Descriptor::new(ROOT, true, false) });
        let standard = [
            Descriptor::new(stdin, true, false),
            Descriptor::new(stdout, false, true),
            Descriptor::new(stderr, false, true),
        ];
        Ok(Self {
            strings: Arc::new(strings),
            tree: Arc::new(tree),
            descriptors: standard.into_iter().chain(preopened).map(Some).collect(),
            elapsed_nanos: 0,
            random_state: 0,
            input: Vec::new(),
            output: Output::default(),
            is_changed: false,
        })
    }

    pub fn set_input(&mut self, input: &[u8]) {
        input.clone_into(&mut self.input);
    }

    pub fn end_setup(&mut self) {
        self.output.bytes.clear();
    }

    pub fn restore(&mut self, saved: &Self) {
        self.output.bytes.clear();
        if std::mem::take(&mut self.is_changed) {
            self.tree.clone_from(&saved.tree);
            self.descriptors.clone_from(&saved.descriptors);
            self.elapsed_nanos = saved.elapsed_nanos;
            self.random_state = saved.random_state;
        }
    }

    /// SplitMix64.
    pub fn fill_with_random(&mut self, bytes: &mut [u8]) {
        self.is_changed = true;
        for chunk in bytes.chunks_mut(8) {
            self.random_state = self.random_state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            chunk.copy_from_slice(&wasm_module::mix(self.random_state).to_le_bytes()[..chunk.len()]);
        }
    }
}
