//! `JavaScriptTarget`, on small harnesses and packages of our own.

mod bad_input;
mod history;
mod project;
mod verdicts;
