//! Gives names, lines and blame to a stack whose frames lie in several modules, and in JavaScript.

use std::sync::Arc;

use shim_target::Frame;
use wasm_analysis::AnalysedModule;

use crate::blame::{BlamedStack, Blamer, FaultClass};
use crate::spin::SpinFinder;
use crate::symbols::Symbols;

self_cell::self_cell!(
    struct OwnedSymbols {
        owner: Arc<AnalysedModule>,
        #[not_covariant]
        dependent: Symbols,
    }
);

/// A module, with what has been worked out about it so far.
pub struct KnownModule {
    symbols: OwnedSymbols,
    name: Option<String>,
    /// Where a target has several modules, the name stands in for the file of a frame that has none.
    shows_name: bool,
    blamer: Blamer,
    pub spin_finder: SpinFinder,
}

impl KnownModule {
    pub fn module(&self) -> &Arc<AnalysedModule> {
        self.symbols.borrow_owner()
    }

    /// `offsets` are innermost first.
    pub fn blame(&self, offsets: &[u32], class: FaultClass) -> BlamedStack {
        let mut stack =
            self.symbols.with_dependent(|module, symbols| self.blamer.stack(module, symbols, offsets, class));
        for (frame, _) in &mut stack.frames {
            frame.file = frame.file.take().or_else(|| self.name.clone().filter(|_| self.shows_name));
        }
        stack
    }

    pub fn innermost_at(&self, offset: u32) -> Frame {
        self.symbols.with_dependent(|_, symbols| symbols.places_at(offset).swap_remove(0))
    }
}

#[derive(Default)]
pub struct KnownModules(Vec<KnownModule>);

impl KnownModules {
    /// A run may bring new modules.
    pub fn update(&mut self, modules: Vec<(Arc<AnalysedModule>, Option<String>)>) {
        let mut old = std::mem::take(&mut self.0);
        let shows_name = modules.len() > 1;
        for (module, name) in modules {
            let known = old.iter().position(|known| Arc::ptr_eq(known.module(), &module));
            self.0.push(match known {
                Some(position) => KnownModule { name, shows_name, ..old.swap_remove(position) },
                None => {
                    let symbols = OwnedSymbols::new(module, |module| Symbols::new(module));
                    KnownModule {
                        symbols,
                        name,
                        shows_name,
                        blamer: Blamer::default(),
                        spin_finder: SpinFinder::default(),
                    }
                }
            });
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &KnownModule> {
        self.0.iter()
    }

    /// `None` for a frame of JavaScript.
    pub fn of_frame(&self, frame: &Frame) -> Option<&KnownModule> {
        frame.offset?;
        self.iter().find(|known| known.name.is_none() || known.name == frame.file)
    }

    pub fn blame(&self, frames: &[Frame], class: FaultClass) -> BlamedStack {
        let home = |frame: &Frame| self.of_frame(frame).map(std::ptr::from_ref);
        let mut stack = BlamedStack::default();
        for run in frames.chunk_by(|one, next| home(one) == home(next)) {
            match self.of_frame(&run[0]) {
                Some(known) => {
                    let offsets: Vec<_> = run.iter().filter_map(|frame| frame.offset).collect();
                    stack.extend(known.blame(&offsets, if stack.is_decided() { FaultClass::Other } else { class }));
                }
                None => stack.extend(BlamedStack::of_own(run)),
            }
        }
        stack
    }
}
