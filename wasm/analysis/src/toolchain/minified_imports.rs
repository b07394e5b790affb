//! Names the imports of a minified Emscripten module by how its code uses them.
//!
//! Each rule describes code of Emscripten's C library, or code that its compiler pass makes. An
//! import that fits none stays a stub.

use std::collections::HashMap;

use wasm_module::types::shape;

use crate::analysed::AnalysedModule;
use crate::known_imports::NEVER_RETURNS;
use crate::toolchain::call_sites::{CallSites, Site};
use crate::toolchain::runtime::threw_flag;

/// Offsets in musl's `FILE`.
const FILE_DESCRIPTOR: u64 = 60;
const FILE_WRITE_BASE: u64 = 28;
const FILE_BUFFER_SIZE: u64 = 48;

const INVOKE: &str = "invoke_*";
const FIND_CATCH: &str = "__cxa_find_matching_catch";
const BEGIN_CATCH: &str = "__cxa_begin_catch";

struct Inference<'a> {
    module: &'a AnalysedModule,
    calls: CallSites,
    names: HashMap<u32, &'static str>,
}

pub fn infer(module: &AnalysedModule) -> HashMap<u32, &'static str> {
    let set_threw = module.function_named("setThrew").and_then(|it| Some((it, threw_flag(module, it)?)));
    let mut inference = Inference { module, calls: CallSites::of(module, set_threw), names: HashMap::new() };
    // Each round builds on the names of those before it.
    for rule in [
        Inference::invoke,
        Inference::catch,
        Inference::library,
        Inference::handler,
        Inference::exit,
        Inference::rethrow,
    ] {
        for import in 0..module.imported_function_count() {
            let sites = &inference.calls.sites[import as usize];
            if !sites.is_empty()
                && !inference.names.contains_key(&import)
                && let Some(name) = rule(&inference, import, &shape(module.signature(import)), sites)
            {
                inference.names.insert(import, name);
            }
        }
    }
    inference.names
}

fn most(sites: &[Site], test: impl Fn(&Site) -> bool) -> bool {
    2 * sites.iter().filter(|site| test(site)).count() > sites.len()
}

impl Inference<'_> {
    /// Whether the function with this site calls an import of this name too.
    fn is_beside(&self, site: &Site, name: &str) -> bool {
        self.calls.callers[&site.caller].imports.iter().any(|import| self.names.get(import) == Some(&name))
    }

    fn invoke(&self, _: u32, shape: &str, sites: &[Site]) -> Option<&'static str> {
        let is_checked = |site: &Site| site.checks_threw || self.calls.invoke_wrappers.contains(&site.caller);
        (shape.starts_with('i') && most(sites, is_checked)).then_some(INVOKE)
    }

    fn library(&self, import: u32, shape: &str, sites: &[Site]) -> Option<&'static str> {
        let any = |test: &dyn Fn(&Site) -> bool| sites.iter().any(test);
        let in_stdio = |caller_shape: &str, fields: &[u64]| {
            any(&|site| {
                let loaded = &self.calls.callers[&site.caller].fields;
                wasm_module::types::shape(self.module.signature(site.caller)) == caller_shape
                    && fields.iter().all(|field| loaded.contains(field))
            })
        };
        let never_returns = most(sites, |site| site.never_returns);
        Some(match shape {
            "i:i" if any(&|site| site.follows_memory_size) => "emscripten_resize_heap",
            "iii:" | "iii:i" if any(&|site| site.follows_length_test) && sites.len() <= 2 => "emscripten_memcpy_js",
            "iiii:" if never_returns && most(sites, |site| site.constants.len() == 4) => "__assert_fail",
            "iii:" if never_returns && most(sites, |site| site.constants.len() >= 2) => "__cxa_throw",
            ":" if any(&|site| site.follows_set_threw) => "_emscripten_throw_longjmp",
            ":F" => "emscripten_date_now",
            "i:i" if any(&|site| self.closes_stream(site, import)) => "fd_close",
            "iiii:i" if any(&|site| site.opens_file && site.checks_errno) => "__syscall_openat",
            _ if shape.ends_with(":i") && any(&|site| site.checks_errno) => "__syscall",
            "iiii:i" if in_stdio("iii:i", &[FILE_DESCRIPTOR, FILE_WRITE_BASE]) => "fd_write",
            "iiii:i" if in_stdio("iii:i", &[FILE_DESCRIPTOR, FILE_BUFFER_SIZE]) => "fd_read",
            "iiiii:i" | "iIii:i" if in_stdio("iIi:I", &[]) => "fd_seek",
            _ if shape.ends_with(":i") && most(sites, |site| self.calls.callers[&site.caller].wraps_system_call) => {
                "__syscall"
            }
            "ii:i" => return self.environment(import, sites),
            _ => return None,
        })
    }

    /// `__stdio_close` does nothing but pass on its stream's descriptor.
    fn closes_stream(&self, site: &Site, import: u32) -> bool {
        let caller = &self.calls.callers[&site.caller];
        shape(self.module.signature(site.caller)) == "i:i"
            && caller.imports == [import]
            && caller.fields == [FILE_DESCRIPTOR].into()
    }

    /// The first constructor asks for the sizes, and then for the strings.
    fn environment(&self, import: u32, sites: &[Site]) -> Option<&'static str> {
        let [site] = sites else { return None };
        let is_constructor = self.module.function_named("__wasm_call_ctors") == Some(site.caller);
        match self.calls.callers[&site.caller].imports[..] {
            [sizes, strings, ..]
                if is_constructor && self.module.signature(sizes) == self.module.signature(strings) =>
            {
                (import == sizes).then_some("environ_sizes_get").or((import == strings).then_some("environ_get"))
            }
            _ => None,
        }
    }

    /// A landing pad starts by asking which of some constant types catches the exception.
    fn catch(&self, _: u32, shape: &str, sites: &[Site]) -> Option<&'static str> {
        let takes_types = shape.strip_suffix(":i").is_some_and(|params| params.chars().all(|ty| ty == 'i'));
        if !takes_types || !most(sites, |site| self.is_beside(site, INVOKE)) {
            return None;
        }
        // Asking for a type's number may open a block too, but leaves the second result alone.
        let is_found =
            shape == ":i" || sites.iter().any(|site| site.takes_second_result || site.constants.first() == Some(&0));
        (most(sites, |site| site.opens_block) && is_found).then_some(FIND_CATCH)
    }

    fn handler(&self, _: u32, shape: &str, sites: &[Site]) -> Option<&'static str> {
        Some(match shape {
            _ if !most(sites, |site| self.is_beside(site, FIND_CATCH)) => return None,
            "i:" if most(sites, |site| site.never_returns) => "__resumeException",
            "i:i" if sites.iter().all(|site| self.is_caught_type(site)) => "llvm_eh_typeid_for",
            "i:i" if sites.iter().all(|site| site.constants.is_empty()) => BEGIN_CATCH,
            _ => return None,
        })
    }

    fn exit(&self, _: u32, shape: &str, sites: &[Site]) -> Option<&'static str> {
        let never_returns = sites.iter().all(|site| site.never_returns);
        // Where nothing is caught, a rethrow is as fatal as an abort.
        let catches = self.names.values().any(|&name| name == FIND_CATCH);
        Some(match shape {
            ":" if never_returns && (!catches || sites.iter().all(|site| site.is_alone)) => "abort",
            ":" if !never_returns && most(sites, |site| self.is_beside(site, BEGIN_CATCH)) => "__cxa_end_catch",
            // It may be `exit`, or a function of the author's that reports a fatal error.
            "i:" if never_returns => NEVER_RETURNS,
            _ => return None,
        })
    }

    fn rethrow(&self, _: u32, shape: &str, sites: &[Site]) -> Option<&'static str> {
        let has_abort = self.names.values().any(|&name| name == "abort");
        (shape == ":" && has_abort && sites.iter().all(|site| site.never_returns)).then_some("__cxa_rethrow")
    }

    /// Whether the argument is a type that a landing pad in the same function asks for.
    fn is_caught_type(&self, site: &Site) -> bool {
        let pads = self.names.iter().filter(|(_, name)| **name == FIND_CATCH);
        let mut pads = pads.flat_map(|(&import, _)| &self.calls.sites[import as usize]);
        pads.any(|pad| {
            pad.caller == site.caller && site.constants.iter().any(|&ty| ty != 0 && pad.constants.contains(&ty))
        })
    }
}
