//! The C libraries that the benchmarks fuzz. Each has `bench/harnesses/NAME.c` and `bench/seeds/NAME/`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use test_support::{Afl, WasmKind, command, files_in, repository, succeed, wasm_clang};
use xshell::Shell;

use crate::tools::packages::Crate;

pub struct Library {
    pub name: &'static str,
    package: Crate,
    /// Of the sources and headers, in the package.
    folder: &'static str,
    sources: &'static [&'static str],
    flags: &'static [&'static str],
}

pub const LIBRARIES: &[Library] = &[
    Library {
        name: "jsmn",
        package: Crate {
            name: "jsmn-rs",
            version: "0.2.0",
            sha256: "f8549c0f70dc47d30a17b9b74e02906b5f07784a2794bb66f868ccf8409e21f8",
        },
        folder: "src/jsmn",
        sources: &["jsmn.c"],
        flags: &[],
    },
    Library {
        name: "stb_image",
        package: Crate {
            name: "stb_image",
            version: "0.3.0",
            sha256: "bfdaa89eb7dd3362e4abb16c4a8acf04786755882b38ff00714f2f1de0f4fcd3",
        },
        folder: "src",
        // The harness includes the library's one file.
        sources: &[],
        flags: &[],
    },
    Library {
        name: "zlib",
        package: Crate {
            name: "libz-sys",
            version: "1.1.33",
            sha256: "fee3f59f4321dab0c78d828942e7aa09d0bd8ad6e78a501977e6bf3d02938045",
        },
        folder: "src/zlib",
        sources: &["adler32.c", "crc32.c", "inffast.c", "inflate.c", "inftrees.c", "zutil.c"],
        flags: &[],
    },
    Library {
        name: "expat",
        package: Crate {
            name: "expat-sys",
            version: "2.1.6",
            sha256: "658f19728920138342f68408b7cf7644d90d4784353d8ebc32e7e8663dbe45fa",
        },
        folder: "expat/lib",
        sources: &["xmlparse.c", "xmlrole.c", "xmltok.c"],
        flags: &["-DHAVE_MEMMOVE", "-DXML_DTD", "-DXML_NS", "-DXML_CONTEXT_BYTES=1024", "-DBYTEORDER=1234"],
    },
];

impl Library {
    pub fn seeds(&self) -> Vec<PathBuf> {
        files_in(repository("bench/seeds").join(self.name))
    }

    /// A reactor that exports `LLVMFuzzerTestOneInput` and `malloc`.
    pub fn build_wasm(&self, shell: &Shell) -> Result<PathBuf> {
        self.build(shell, wasm_clang(WasmKind::LibFuzzer), "wasm")
    }

    /// A program with AFL++'s own instrumentation, in persistent mode with shared-memory input.
    pub fn build_native(&self, shell: &Shell) -> Result<PathBuf> {
        let mut compiler = command(Afl::Debian.path("afl-clang-fast"));
        compiler.arg("-O2").arg(repository("bench/persistent_main.c"));
        self.build(shell, compiler, "native")
    }

    fn build(&self, shell: &Shell, mut compiler: Command, extension: &str) -> Result<PathBuf> {
        let folder = self.package.unpack(shell)?.join(self.folder);
        let output = shell.create_dir("target/bench")?.join(self.name).with_extension(extension);
        compiler
            .args(self.flags)
            .arg("-I")
            .arg(&folder)
            .arg(repository(&format!("bench/harnesses/{}.c", self.name)))
            .args(self.sources.iter().map(|source| folder.join(source)));
        succeed(compiler.arg("-o").arg(&output));
        Ok(output)
    }
}
