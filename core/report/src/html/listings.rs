//! Code with its covered lines marked: source where it is at hand, and else WAT.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};
use std::io;

use wasm_module::Module;

use crate::coverage::model::{Coverage, Function, Tally};
use crate::html::sources::Sources;
use crate::html::text::{Number, Text, library_class, write_tally};

/// Up to this much code, functions that were never entered are listed too.
const SMALL_MODULE_BYTES: usize = 200_000;
/// Past this, a browser struggles, and the remaining functions go without.
const MOST_WAT_BYTES: usize = 40 << 20;

/// By function index.
pub type Wat = HashMap<u32, String>;

pub fn wat_of_functions(module: &Module, coverage: &Coverage, sources: &Sources) -> Wat {
    let is_small = coverage.functions.iter().map(|function| function.code.len()).sum::<usize>() <= SMALL_MODULE_BYTES;
    let has_source = |function: &Function| function.home.as_ref().and_then(|home| sources.line(home)).is_some();
    let wanted = coverage.functions.iter().filter(|function| (is_small || function.calls > 0) && !has_source(function));
    let mut lister =
        Lister { wanted: wanted.collect(), current: None, line: String::new(), class: "", wat: Wat::new(), bytes: 0 };
    if let Err(error) = wasmprinter::Config::new().indent_text(" ").print(&module.bytes, &mut lister) {
        tracing::warn!("not all of the module can be shown as WAT: {error}");
    }
    lister.end_line();
    lister.wat
}

struct Lister<'a> {
    /// In the module's order.
    wanted: Vec<&'a Function>,
    /// The function and offset of the line that is being printed, if it is wanted.
    current: Option<(&'a Function, u32)>,
    line: String,
    /// Of the line before. Like lines share an element, which keeps a large page light.
    class: &'static str,
    wat: Wat,
    bytes: usize,
}

impl Lister<'_> {
    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let Some((function, offset)) = self.current.take() else {
            return;
        };
        if self.bytes > MOST_WAT_BYTES && !self.wat.contains_key(&function.index) {
            return;
        }
        let html = self.wat.entry(function.index).or_default();
        let is_one_way = function.flow.branches_in(offset..offset + 1).iter().any(|branch| branch.went_one_way());
        let class = line_class(function.flow.count_at(offset), is_one_way);
        let before = html.len();
        if html.is_empty() || is_one_way || class != self.class {
            let anchor = if is_one_way { format!(" id=o{offset}") } else { String::new() };
            _ = write!(html, "{}<div class={class}{anchor}>", if html.is_empty() { "" } else { "</div>" });
        }
        _ = writeln!(html, "{offset:#x}{}", Text(&line));
        self.class = class;
        self.bytes += html.len() - before;
    }
}

impl wasmprinter::Print for Lister<'_> {
    fn write_str(&mut self, text: &str) -> io::Result<()> {
        if self.current.is_some() {
            self.line.push_str(text);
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

fn line_class(count: u64, is_one_way: bool) -> &'static str {
    match count {
        0 => "missed",
        _ if is_one_way => "one-way",
        _ => "ran",
    }
}

pub fn write_sources(html: &mut String, coverage: &Coverage, sources: &Sources) -> fmt::Result {
    if sources.is_empty() {
        return Ok(());
    }
    html.push_str("<h2 id=sources>Source</h2><p class=note>The files as they are now, with how often each line ran.");
    for (path, file) in &coverage.files {
        let Some(source) = sources.get(path) else { continue };
        write!(html, "<details{}><summary><span class=name>{}</span>", library_class(file.is_library), Text(path))?;
        write_tally(html, Tally::of(file.lines.values().copied()))?;
        html.push_str("</summary><pre>");
        let one_way = file.branches.iter().filter(|(_, branch)| branch.went_one_way());
        let one_way: HashSet<u32> = one_way.map(|(line, _)| *line).collect();
        for (line, text) in (1..).zip(&source.lines) {
            let Some(&count) = file.lines.get(&line) else {
                writeln!(html, "{line:5} {:9}  {}", "", Text(text))?;
                continue;
            };
            let (class, count) = (line_class(count, one_way.contains(&line)), Number(count).to_string());
            write!(html, "<div class={class} id=s{}-{line}>{line:5} {count:>9}  {}</div>", source.number, Text(text))?;
        }
        html.push_str("</pre></details>");
    }
    Ok(())
}
