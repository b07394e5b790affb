//! Tests of the library, each against something independent: the spec, the original module, the
//! other engine, a fresh instance, or counts worked out by hand.

mod bad_input;
mod comparisons;
mod edges;
mod features;
mod generated;
mod imports;
mod legacy_exceptions;
mod outcomes;
mod parts;
mod plain_engines;
mod reset;
mod spec;
mod steps;
mod support;
mod threads;
mod typed;
mod verdicts;
mod wasi;
