//! The libraries that the benchmarks fuzz. Each has `bench/harnesses/NAME.c`, `.cpp` or `.rs`, and
//! `bench/seeds/NAME/`. It may have headers in `bench/harnesses/NAME/`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use test_support::{
    Afl, CLANG, RUSTC, RustTarget, WasmKind, command, files_in, paths, repository, succeed, wasm_clang, wasm_rustc,
};
use xshell::Shell;

use crate::tools::make_folder_once;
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

pub const LARGER_LIBRARIES: &[Library] = &[
    Library {
        name: "pcre2",
        package: Crate {
            name: "pcre2-sys",
            version: "0.2.10",
            sha256: "18b9073c1a2549bd409bf4a32c94d903bb1a09bf845bc306ae148897fa0760a4",
        },
        folder: "upstream/include",
        sources: &[
            "../src/pcre2_auto_possess.c",
            "../src/pcre2_chartables.c",
            "../src/pcre2_chkdint.c",
            "../src/pcre2_compile.c",
            "../src/pcre2_compile_class.c",
            "../src/pcre2_context.c",
            "../src/pcre2_extuni.c",
            "../src/pcre2_find_bracket.c",
            "../src/pcre2_match.c",
            "../src/pcre2_match_data.c",
            "../src/pcre2_newline.c",
            "../src/pcre2_ord2utf.c",
            "../src/pcre2_script_run.c",
            "../src/pcre2_string_utils.c",
            "../src/pcre2_study.c",
            "../src/pcre2_tables.c",
            "../src/pcre2_ucd.c",
            "../src/pcre2_valid_utf.c",
            "../src/pcre2_xclass.c",
        ],
        flags: &[
            "-DHAVE_CONFIG_H",
            "-DHAVE_MEMMOVE",
            "-DPCRE2_CODE_UNIT_WIDTH=8",
            "-DPCRE2_STATIC",
            "-DSUPPORT_UNICODE",
        ],
    },
    Library {
        name: "sqlite",
        package: Crate {
            name: "libsqlite3-sys",
            version: "0.41.0",
            sha256: "7afda52a0fe64b054cb7027592478e1121f85e3a81cb767e9920eeb4578572aa",
        },
        folder: "sqlite3",
        sources: &["sqlite3.c"],
        flags: &[
            "-DSQLITE_OS_OTHER=1",
            "-DSQLITE_THREADSAFE=0",
            "-DSQLITE_TEMP_STORE=3",
            "-DSQLITE_OMIT_LOAD_EXTENSION",
            "-DSQLITE_OMIT_LOCALTIME",
            "-DSQLITE_OMIT_WAL",
            "-DSQLITE_MAX_LENGTH=100000",
            "-DSQLITE_MAX_SQL_LENGTH=100000",
            "-DSQLITE_MAX_EXPR_DEPTH=30",
        ],
    },
    Library {
        name: "quickjs",
        package: Crate {
            name: "rquickjs-sys",
            version: "0.15.0",
            sha256: "a0204d8d85764c3e52c58764a91cfcd962d4f3eeb7cba6f37f570e86d4c3a940",
        },
        folder: "quickjs",
        sources: &["dtoa.c", "libregexp.c", "libunicode.c", "quickjs.c"],
        flags: &["-D_GNU_SOURCE", "-DNDEBUG", "-lm"],
    },
    Library {
        name: "harfbuzz",
        package: Crate {
            name: "harfbuzz-sys",
            version: "0.6.1",
            sha256: "eb86e2fef3ba40cebffb8fa2cba811f06aa5c5fd296a4e469473e5398d166594",
        },
        folder: "harfbuzz/src",
        sources: &["harfbuzz.cc"],
        flags: &["-fno-exceptions", "-DHB_NO_MT", "-DHB_NO_GETENV", "-DHB_NO_SETLOCALE", "-DHB_NO_OPEN", "-DNDEBUG"],
    },
];

/// For the comparisons with libFuzzer only.
pub const FURTHER_LIBRARIES: &[Library] = &[
    Library {
        name: "zstd",
        package: Crate {
            name: "zstd-sys",
            version: "2.0.13+zstd.1.5.6",
            sha256: "38ff0f21cfee8f97d94cef41359e0c89aa6113028ab0291aa8ca0038995a95aa",
        },
        folder: "zstd/lib",
        sources: &[
            "common/entropy_common.c",
            "common/error_private.c",
            "common/fse_decompress.c",
            "common/xxhash.c",
            "common/zstd_common.c",
            "decompress/huf_decompress.c",
            "decompress/zstd_ddict.c",
            "decompress/zstd_decompress.c",
            "decompress/zstd_decompress_block.c",
        ],
        // So that a native build has no code that is chosen by the processor.
        flags: &["-DZSTD_DISABLE_ASM", "-DDYNAMIC_BMI2=0", "-DZSTD_NO_INTRINSICS", "-DZSTD_TRACE=0"],
    },
    Library {
        name: "ada",
        package: Crate {
            name: "ada-url",
            version: "4.0.0",
            sha256: "c153db7a5a9f8a92a313dff0fecbbb28198542fc98bf024b961baf9896408347",
        },
        folder: "deps",
        sources: &["ada.cpp"],
        flags: &["-std=c++20", "-fno-exceptions", "-DADA_INCLUDE_URL_PATTERN=0"],
    },
    Library {
        name: "regex_syntax",
        package: Crate {
            name: "regex-syntax",
            version: "0.6.29",
            sha256: "f162c6dd7b008981e4d40210aca20b4bd0f9b60ca9271061b07f78537722f2e1",
        },
        folder: "src",
        sources: &["lib.rs"],
        flags: &[
            r#"--cfg=feature="unicode-case""#,
            r#"--cfg=feature="unicode-gencat""#,
            r#"--cfg=feature="unicode-perl""#,
        ],
    },
    Library {
        name: "ttf_parser",
        package: Crate {
            name: "ttf-parser",
            version: "0.19.2",
            sha256: "49d64318d8311fc2668e48b63969f4343e0a85c4a109aa8460d6672e364b8bd1",
        },
        folder: "src",
        sources: &["lib.rs"],
        flags: &[r#"--cfg=feature="std""#, r#"--cfg=feature="glyph-names""#],
    },
];

/// Old versions with bugs that have long been public: stb_image 2.06, stb_vorbis 1.20, stb_truetype 1.14 and
/// Oniguruma 6.1.3. Without assertions, since a failed one is no bug for AddressSanitizer.
pub const LIBRARIES_WITH_BUGS: &[Library] = &[
    Library {
        name: "old_stb_image",
        package: Crate {
            name: "stb_image",
            version: "0.2.2",
            sha256: "fda28e54a600dfee451fbab5eddef5e987e50f7ace7ceced3087dfb043ee7692",
        },
        folder: "src",
        sources: &[],
        flags: &["-DNDEBUG"],
    },
    Library {
        name: "stb_vorbis",
        package: Crate {
            name: "stb-sys",
            version: "0.6.0",
            sha256: "fedcddefe320931b97fea7c9bc9168567eadaf71c87a74a3491d5b46b5c573de",
        },
        folder: "vendor/stb",
        sources: &[],
        flags: &["-DNDEBUG"],
    },
    Library {
        name: "stb_truetype",
        package: Crate {
            name: "imgui-sys",
            version: "0.0.18",
            sha256: "47aea503694cda888f5176e0cc01099ee89b5ebb4548e309711e96b927e2a4b7",
        },
        folder: "third-party/cimgui/imgui",
        sources: &[],
        flags: &["-DNDEBUG"],
    },
    Library {
        name: "oniguruma",
        package: Crate {
            name: "onig_sys",
            version: "61.3.0",
            sha256: "be2eb43cab0eed1bdeec174b96967cf5636634adc2b6ba8fcc875aa3d5fc4118",
        },
        folder: "oniguruma/src",
        sources: &[
            "ascii.c",
            "onig_init.c",
            "regcomp.c",
            "regenc.c",
            "regerror.c",
            "regexec.c",
            "regparse.c",
            "regsyntax.c",
            "st.c",
            "unicode.c",
            "unicode_fold1_key.c",
            "unicode_fold2_key.c",
            "unicode_fold3_key.c",
            "unicode_unfold_key.c",
            "utf8.c",
        ],
        flags: &["-DNDEBUG"],
    },
];

/// What a program with libFuzzer's `main` is for.
#[derive(Clone, Copy)]
pub enum NativeBuild {
    Fuzzing,
    AddressSanitizer,
    SourceCoverage,
}

/// What cargo-fuzz gives rustc.
const RUST_FUZZING: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";
const RUST_COVERAGE: &str = "-Cinstrument-coverage -Zcoverage-options=branch -Zno-profiler-runtime";

impl Library {
    pub fn seed_folder(&self) -> PathBuf {
        repository("bench/seeds").join(self.name)
    }

    pub fn seeds(&self) -> Vec<PathBuf> {
        files_in(self.seed_folder())
    }

    fn harness(&self) -> Result<PathBuf> {
        let mut paths = ["c", "cpp", "rs"]
            .map(|language| repository(&format!("bench/harnesses/{}.{language}", self.name)))
            .into_iter();
        paths.find(|path| path.exists()).with_context(|| format!("{} has no harness", self.name))
    }

    fn is_in(&self, language: &str) -> bool {
        self.harness().is_ok_and(|path| path.extension().is_some_and(|extension| extension == language))
    }

    /// A reactor that exports `LLVMFuzzerTestOneInput` and `malloc`.
    pub fn build_wasm(&self, shell: &Shell) -> Result<PathBuf> {
        if self.is_in("rs") {
            let mut rustc = command(RUSTC);
            rustc.args(["--target=wasm32-unknown-unknown", "-Copt-level=2"]);
            return self.build_rust(shell, rustc, wasm_rustc(RustTarget::Bare), "wasm");
        }
        let mut clang = wasm_clang(WasmKind::LibFuzzer);
        if self.is_in("cpp") {
            clang.args(["-lc++", "-lc++abi"]);
        }
        self.build(shell, clang, "wasm")
    }

    /// A program with AFL++'s own instrumentation, in persistent mode with shared-memory input.
    pub fn build_native(&self, shell: &Shell) -> Result<PathBuf> {
        let mut compiler = command(Afl::Debian.path("afl-clang-fast"));
        compiler.arg("-O2").arg(repository("bench/persistent_main.c"));
        self.build(shell, compiler, "native")
    }

    pub fn build_libfuzzer(&self, shell: &Shell, build: NativeBuild) -> Result<PathBuf> {
        // The compiler of the module is too old to count branches.
        let (extension, clang_flags, rustc, rust_flags) = match build {
            NativeBuild::Fuzzing => ("libfuzzer", "-O2 -g -fsanitize=fuzzer", RUSTC, RUST_FUZZING.to_owned()),
            NativeBuild::AddressSanitizer => {
                ("asan", "-O2 -g -fsanitize=fuzzer,address", RUSTC, format!("{RUST_FUZZING} -Zsanitizer=address"))
            }
            NativeBuild::SourceCoverage => {
                let flags = "-fsanitize=fuzzer -fprofile-instr-generate -fcoverage-mapping";
                ("coverage", flags, "rustc", RUST_COVERAGE.to_owned())
            }
        };
        let mut clang = command(CLANG);
        clang.args(clang_flags.split(' '));
        if self.is_in("cpp") {
            clang.arg("--driver-mode=g++");
        }
        if !self.is_in("rs") {
            return self.build(shell, clang, extension);
        }
        let [for_library, mut for_harness] = [(); 2].map(|()| {
            let mut rustc = command(rustc);
            rustc.env("RUSTC_BOOTSTRAP", "1").args(["-Copt-level=2", "-Ccodegen-units=1", "-Cpanic=abort"]);
            rustc.args(rust_flags.split(' '));
            rustc
        });
        for_harness.args(["--edition=2021", "--crate-type=staticlib"]);
        clang.arg(self.build_rust(shell, for_library, for_harness, "a")?);
        self.build_once(shell, clang, extension, |_, _| Ok(()))
    }

    /// For C and C++. `compiler` is still to be given the sources and `-o`.
    pub fn build(&self, shell: &Shell, compiler: Command, extension: &str) -> Result<PathBuf> {
        self.build_once(shell, compiler, extension, |compiler, _| {
            let (folder, harness) = (self.package.unpack(shell)?.join(self.folder), self.harness()?);
            compiler.args(self.flags).arg("-I").arg(&folder).arg("-I").arg(harness.with_extension(""));
            compiler.arg(harness).args(self.sources.iter().map(|source| folder.join(source)));
            Ok(())
        })
    }

    /// The harness knows the crate as `library`.
    fn build_rust(
        &self,
        shell: &Shell,
        mut for_library: Command,
        for_harness: Command,
        extension: &str,
    ) -> Result<PathBuf> {
        self.build_once(shell, for_harness, extension, |for_harness, scratch| {
            let (folder, library) = (self.package.unpack(shell)?.join(self.folder), scratch.join("liblibrary.rlib"));
            for_library.args(["--edition=2018", "--crate-type=rlib", "--crate-name=library", "--cap-lints=allow"]);
            for_library.args(self.flags).args(self.sources.iter().map(|source| folder.join(source)));
            succeed(for_library.arg("-o").arg(&library));
            for_harness.arg(format!("--extern=library={}", library.display())).env("HARNESS", self.harness()?);
            for_harness.arg(repository("bench/rust_entry.rs"));
            Ok(())
        })
    }

    /// Keeps the result among the tools, under a hash of what it is made from. `add_sources` gets a folder to work in.
    fn build_once(
        &self,
        shell: &Shell,
        mut compiler: Command,
        extension: &str,
        add_sources: impl FnOnce(&mut Command, &Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let (mut hasher, harness) = (DefaultHasher::new(), self.harness()?);
        let shared = ["rust_entry.rs", "persistent_main.c"].map(|name| repository("bench").join(name));
        for file in files_in(harness.with_extension("")).into_iter().chain([harness]).chain(shared) {
            shell.read_binary_file(file)?.hash(&mut hasher);
        }
        // Every checkout of the repository may share the tools.
        let root = repository("").display().to_string();
        compiler.get_args().for_each(|argument| argument.to_string_lossy().replace(&root, "").hash(&mut hasher));
        let compiler_changed = Path::new(compiler.get_program()).metadata().and_then(|file| file.modified()).ok();
        (self.package.sha256, self.sources, self.flags, compiler_changed).hash(&mut hasher);

        let file = format!("{}.{extension}", self.name);
        let folder = paths::tools().join(format!("bench/{file}-{:016x}", hasher.finish()));
        make_folder_once(shell, &folder, |draft| {
            add_sources(&mut compiler, draft)?;
            succeed(compiler.arg("-o").arg(draft.join(&file)));
            Ok(())
        })?;
        Ok(folder.join(file))
    }
}
