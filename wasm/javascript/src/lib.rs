//! Runs a package's own JavaScript in an embedded engine, over instrumented modules.
//!
//! A [`JavaScriptTarget`] holds one `realm::Realm` for each build of the modules: plain, comparing and checked.
//! A realm is a QuickJS runtime, whose whole heap is one arena, and two host parts, which keep their state outside it.
//!
//! # Life of a realm
//!
//! 1. `js/event_loop.js` defines the timers, `Date` and `performance.now`, all on virtual time.
//! 2. `Part::install` of `node::Host`, then of `webassembly::Host`.
//! 3. `node::Host::import_harness`, and the event loop until its promise settles. Then a warm-up call.
//! 4. `Part::snapshot` of each part, and of the arena.
//! 5. For each input: `fuzz(data)`, the event loop, the verdict. Before the next: `Part::reset`, and the arena's.
//!
//! # What a part does
//!
//! - It implements `part::Part`. A native function finds it with `call.js.host::<Host>()`. It keeps its state in
//!   cells, and holds no borrow across a call of JavaScript, since that may come back into it.
//! - It keeps a JavaScript value as a `quickjs::Handle`. A reset drops the handles that the run made.
//! - It ends a run with `run_state::end(js, Ending::…)`, which no `catch` can undo. JavaScript's frames are added to
//!   the ending's stack. It prints with `RunState::of(js).print`.
//! - It defers work with a promise, or with the global `setImmediate` or `setTimeout`. The event loop needs no more.
//! - It names its own scripts `node:NAME`, so that an error from them is put down to their caller.
//!
//! # What the target needs of `node`
//!
//! - `Host::new(FileView)`. A script's name in stacks is its absolute path.
//! - `Host::import_harness(&self, js) -> Js<Value>`: the harness's exports, or a promise of them.
//! - `Host::buffer(&self, js, &[u8]) -> Js<Value>`: the input as a `Buffer`.
//!
//! # What the target needs of `webassembly`
//!
//! - `Modules::new(&Options) -> Result<Modules>`: one for each target, with the compiled code, each module's place in the
//!   map, and the clock. It has `map_size`, `dictionary`, `adds_checks`, `set_timeout`, `interrupter`, and `stop_flag`,
//!   an `Arc<AtomicBool>` that is set when the time is up. The target loads the harness before it asks for any of these.
//! - `Host::new(&Modules, Build) -> Result<Host>`, where `Build` is `Plain`, `Comparing` or `Checked`.
//! - `Host::time(&self, work)`, which does `work` as one run of the clock.
//! - After a run: `Host::publish(&Outcome, map)`, `Host::has_news(&SeenCoverage)` and `Host::report_comparisons(sink)`.

#![deny(unsafe_code)]

mod event_loop;
pub mod files;
mod loader;
pub mod node;
pub mod part;
#[allow(unsafe_code)]
pub mod quickjs;
mod realm;
pub mod run_state;
mod target;
mod verdict;
pub mod webassembly;
#[allow(unsafe_code)]
pub mod written_pages;

pub use files::FileView;
pub use target::JavaScriptTarget;
pub use verdict::{ASSERTION, THROW};
