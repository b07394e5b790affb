//! The page as a whole.

use std::fmt::{self, Write};

use campaign::Status;
use wasm_backend::Symbols;
use wasm_module::Module;

use crate::coverage::model::{Coverage, Tally};
use crate::html::sources::Sources;
use crate::html::text::{Number, Text};
use crate::html::{chart, findings, listings, tables};
use crate::triage::finding::Finding;

pub struct Page<'a> {
    pub name: &'a str,
    pub module: &'a Module,
    pub symbols: &'a Symbols<'a>,
    pub status: &'a Status,
    pub findings: &'a [Finding],
    pub coverage: &'a Coverage,
}

impl Page<'_> {
    pub fn render(&self) -> Result<String, fmt::Error> {
        let mut html = String::new();
        let name = Text(self.name);
        let sources = Sources::read(self.coverage);
        let wat = listings::wat_of_functions(self.module, self.coverage, &sources);
        write!(
            html,
            "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\
             <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <meta name=viewport content=\"width=device-width\"><title>{name}: afl-shim report</title>\
             <style>{}</style><header><h1>{name}</h1><nav><a href=#findings>Findings</a>\
             <a href=#growth>Over time</a><a href=#functions>Functions</a><a href=#branches>One-way branches</a>{}</nav>\
             <label><input type=checkbox id=libraries> Show libc and other runtime code</label></header><main>",
            include_str!("style.css"),
            if sources.is_empty() { "" } else { "<a href=#sources>Source</a>" },
        )?;
        self.write_figures(&mut html)?;
        findings::write(&mut html, self.findings)?;
        chart::write(&mut html, &self.coverage.growth, self.status.seconds)?;
        tables::write_functions(&mut html, self.coverage, &sources, &wat)?;
        tables::write_one_way_branches(&mut html, self, &sources, &wat)?;
        listings::write_sources(&mut html, self.coverage, &sources)?;
        html.push_str("</main></html>\n");
        Ok(html)
    }

    fn write_figures(&self, html: &mut String) -> fmt::Result {
        let of = |tally: Tally| format!("{} of {}", Number(tally.reached as u64), Number(tally.total as u64));
        let (edges, status) = (self.coverage.edges(false), self.status);
        let figures = [
            (Number(self.findings.len() as u64).to_string(), "distinct findings".to_owned()),
            (format!("{}%", edges.percent()), format!("{} edges, without libc", of(edges))),
            (of(self.coverage.functions_entered(false)), "functions entered".to_owned()),
            (
                Number(status.execs + status.screened).to_string(),
                format!("inputs tried in {} s", Number(status.seconds)),
            ),
            (Number(self.coverage.inputs as u64).to_string(), "inputs replayed for this page".to_owned()),
        ];
        html.push_str("<ul class=figures>");
        for (figure, meaning) in figures {
            write!(html, "<li><b>{figure}</b>{meaning}")?;
        }
        html.push_str("</ul>");
        if self.symbols.is_damaged() {
            html.push_str(
                "<p class=note>Some of the module's DWARF cannot be read, so files and lines may be missing.",
            );
        }
        Ok(())
    }
}
