//! Keeps compiled modules on disk. An entry is machine code, so it is used only if its checksum holds.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use anyhow::Result;
use sha2::{Digest, Sha256};
use wasmtime::{Engine, Module};

const LIMIT_BYTES: u64 = 2 << 30;
/// Making room takes a listing of the folder, so a process does it only each time that it has added this share of the limit.
const EVICTED_SHARE: u64 = 64;
/// The folder of Wasmtime's own cache, which earlier releases filled and nothing else would empty.
const OLD_FOLDER: &str = "modules";

/// Compiles `binary`, or loads it. Where there can be no cache, or an entry is damaged, it is only slower.
/// The code is for `engine`, and is made by `compiler`, which may differ from it only in how much it optimises.
pub fn compile(engine: &Engine, compiler: &Engine, binary: &[u8]) -> Result<Module> {
    let cache = Cache::of_user();
    let key = key(compiler, binary);
    if let Some(code) = cache.as_ref().and_then(|cache| cache.get(&key)) {
        // SAFETY: the checksum shows that these are the bytes that Wasmtime made for this key.
        // The folder is the user's own, so it is trusted as far as their programs are.
        match unsafe { Module::deserialize(engine, code) } {
            Ok(module) => return Ok(module),
            Err(error) => tracing::debug!("cached code does not suit this engine: {error:#}"),
        }
    }
    let code = compiler.precompile_module(binary)?;
    if let Some(cache) = cache
        && let Err(error) = cache.put(&key, &code)
    {
        tracing::debug!("compiled code is not cached in {}: {error:#}", cache.folder.display());
    }
    // SAFETY: Wasmtime has just made these bytes.
    Ok(unsafe { Module::deserialize(engine, code) }?)
}

/// As [`compile`], for code that no other process will ask for.
pub fn compile_afresh(engine: &Engine, compiler: &Engine, binary: &[u8]) -> Result<Module> {
    let code = compiler.precompile_module(binary)?;
    // SAFETY: Wasmtime has just made these bytes.
    Ok(unsafe { Module::deserialize(engine, code) }?)
}

/// The answer to a question about `module` that takes long to work out.
pub fn remembered(question: &str, module: &wasm_module::Module, answer: impl FnOnce() -> bool) -> bool {
    let cache = Cache::of_user();
    let key = format!("{:x}", Sha256::new().chain_update(question).chain_update(module.digest()).finalize());
    if let Some(known) = cache.as_ref().and_then(|cache| cache.get(&key)) {
        return known == [1];
    }
    let answer = answer();
    // Without it, the next process is only slower.
    _ = cache.map(|cache| cache.put(&key, &[answer.into()]));
    answer
}

fn key(engine: &Engine, binary: &[u8]) -> String {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    format!("{:x}", Sha256::new().chain_update(settings.finish().to_le_bytes()).chain_update(binary).finalize())
}

/// A file for each key, which holds a value and then its checksum.
struct Cache {
    folder: PathBuf,
    limit_bytes: u64,
}

impl Cache {
    fn of_user() -> Option<Self> {
        Some(Self { folder: dirs::cache_dir()?.join("afl-shim/compiled"), limit_bytes: LIMIT_BYTES })
    }

    fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut file = File::open(self.folder.join(key)).ok()?;
        // It is read and not mapped, so that it cannot change after the check.
        let mut entry = Vec::new();
        file.read_to_end(&mut entry).ok()?;
        let (value, stored) = entry.split_last_chunk()?;
        if *stored != checksum(key, value) {
            tracing::debug!("the cache entry {key} is damaged");
            return None;
        }
        entry.truncate(value.len());
        // Eviction goes by this time. A cache that is read-only serves all the same.
        _ = file.set_modified(SystemTime::now());
        Some(entry)
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        static ADDED: AtomicU64 = AtomicU64::new(0);
        let (before, step) = (ADDED.fetch_add(value.len() as u64, Relaxed), self.limit_bytes / EVICTED_SHARE);
        if before == 0 || before / step != (before + value.len() as u64) / step {
            _ = fs::remove_dir_all(self.folder.join(OLD_FOLDER));
            evict(&self.folder, self.limit_bytes.saturating_sub(value.len() as u64))?;
        }
        findings::files::write_private(&self.folder.join(key), &[value, &checksum(key, value)])
    }
}

/// It covers the key, so that a whole entry under another's name fails too.
fn checksum(key: &str, value: &[u8]) -> [u8; 4] {
    let mut sum = crc32fast::Hasher::new();
    sum.update(key.as_bytes());
    sum.update(value);
    sum.finalize().to_le_bytes()
}

/// Keeps the most recently used files that fit `room`. Other processes may be doing the same.
fn evict(folder: &Path, room: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    files.sort_unstable();
    let mut total = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        total += bytes;
        if total > room {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cache(limit_bytes: u64) -> (Cache, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        (Cache { folder: folder.path().join("compiled"), limit_bytes }, folder)
    }

    #[test]
    fn an_entry_that_is_flipped_cut_or_misplaced_is_not_given_out() {
        let (cache, _folder) = cache(1000);
        cache.put("a", b"machine code").unwrap();
        assert_eq!(cache.get("a").unwrap(), b"machine code");
        let path = cache.folder.join("a");
        let whole = fs::read(&path).unwrap();
        fs::write(cache.folder.join("b"), &whole).unwrap();
        assert_eq!(cache.get("b"), None);
        for bit in 0..whole.len() * 8 {
            let mut flipped = whole.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            for damaged in [&flipped, &whole[..bit / 8]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get("a"), None, "bit {bit}");
            }
        }
    }

    #[test]
    fn the_entry_that_was_used_least_recently_makes_room() {
        let (cache, _folder) = cache(350);
        for (age, key) in [(300, "a"), (200, "b"), (100, "c")] {
            cache.put(key, &[0; 100]).unwrap();
            let file = File::open(cache.folder.join(key)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        cache.get("a").unwrap();
        cache.put("d", &[0; 100]).unwrap();
        assert_eq!(["a", "b", "c", "d"].map(|key| cache.get(key).is_some()), [true, false, true, true]);
    }

    #[test]
    fn the_key_depends_on_the_binary_and_on_the_settings() {
        let engine = |epochs| Engine::new(wasmtime::Config::new().epoch_interruption(epochs)).unwrap();
        assert_eq!(key(&engine(false), b"a"), key(&engine(false), b"a"));
        assert_ne!(key(&engine(false), b"a"), key(&engine(false), b"b"));
        assert_ne!(key(&engine(false), b"a"), key(&engine(true), b"a"));
    }
}
