//! Functions as WAT, with how often each line ran.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use shim_target::coverage::{Lister, ListingLine};
use wasm_analysis::AnalysedModule;

use crate::coverage::flow::Flow;

pub struct TracedFunction {
    pub index: u32,
    pub code: Range<u32>,
    pub flow: Flow,
}

pub struct WatLister {
    pub module: Arc<AnalysedModule>,
    /// In the module's order.
    pub traced: Vec<TracedFunction>,
}

impl Lister for WatLister {
    fn list(&self, functions: &[u32], sink: &mut dyn FnMut(u32, ListingLine)) {
        let functions: HashSet<_> = functions.iter().collect();
        let wanted = self.traced.iter().filter(|function| functions.contains(&function.index)).collect();
        let mut printer = LinePrinter { wanted, current: None, text: String::new(), sink };
        if let Err(error) = wasmprinter::Config::new().indent_text(" ").print(&self.module.bytes, &mut printer) {
            tracing::warn!("not all of the module can be shown as WAT: {error}");
        }
        printer.end_line();
    }
}

struct LinePrinter<'a> {
    /// In the module's order.
    wanted: Vec<&'a TracedFunction>,
    /// The function and offset of the line that is being printed, if it is wanted.
    current: Option<(&'a TracedFunction, u32)>,
    text: String,
    sink: &'a mut dyn FnMut(u32, ListingLine),
}

impl LinePrinter<'_> {
    fn end_line(&mut self) {
        let text = std::mem::take(&mut self.text);
        if let Some((TracedFunction { index, flow, .. }, offset)) = self.current.take() {
            let went_one_way = flow.branches_in(offset..offset + 1).iter().any(|branch| branch.went_one_way());
            (self.sink)(*index, ListingLine { offset, text, count: flow.count_at(offset), went_one_way });
        }
    }
}

impl wasmprinter::Print for LinePrinter<'_> {
    fn write_str(&mut self, text: &str) -> io::Result<()> {
        if self.current.is_some() {
            self.text.push_str(text);
        }
        Ok(())
    }

    fn newline(&mut self) -> io::Result<()> {
        self.end_line();
        Ok(())
    }

    fn start_line(&mut self, offset: Option<usize>) {
        self.current = offset.map(|offset| offset as u32).and_then(|offset| {
            let function = *self.wanted.get(self.wanted.partition_point(|function| function.code.end <= offset))?;
            function.code.contains(&offset).then_some((function, offset))
        });
    }

    fn print_custom_section(&mut self, _: &str, _: usize, _: &[u8]) -> io::Result<bool> {
        Ok(true)
    }
}
