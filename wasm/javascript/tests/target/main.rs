//! `JavaScriptTarget`, on small harnesses and packages of our own.

mod bad_input;
mod fast_text;
mod history;
mod project;
mod verdicts;
