//! `edges_of_inputs HARNESS [FILE]...` prints how many module edges some inputs reach together, for `bench javascript`.
//!
//! More inputs come on standard input, each after its length in 4 bytes, since there may be millions.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use shim_target::Target;
use wasm_harness::Options;
use wasm_javascript::{FileView, JavaScriptTarget};

fn main() -> Result<()> {
    wasm_runtime::with_large_stack(|| {
        let mut words = env::args().skip(1);
        let files = FileView::of_harness(Path::new(&words.next().context("name a harness")?))?;
        let mut target = JavaScriptTarget::open(files, &Options::default())?;
        target.prepare()?;
        let mut inputs = words.map(fs::read).collect::<io::Result<HashSet<_>>>()?;
        let (mut stream, mut length) = (io::stdin().lock(), [0; 4]);
        while stream.read_exact(&mut length).is_ok() {
            let mut input = vec![0; u32::from_le_bytes(length) as usize];
            stream.read_exact(&mut input)?;
            inputs.insert(input);
        }
        let mut reached = vec![0; target.map_size()];
        let mut map = reached.clone();
        for input in inputs {
            target.run(&input, &mut map)?;
            reached.iter_mut().zip(&mut map).for_each(|(total, hits)| *total |= std::mem::take(hits));
        }
        println!("{}", wasm_runtime::edges_hit(&reached));
        Ok(())
    })
}
