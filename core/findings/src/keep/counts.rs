//! This process's `counts-*.json`. afl-fuzz ends us with no warning, so a thread keeps it current.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime};
use std::{process, thread};

use anyhow::Result;
use serde::{Serialize, Serializer};

use crate::files;
use crate::layout::COUNTS_PREFIX;

const FORMAT_VERSION: u32 = 1;
const SAVE_EVERY: Duration = Duration::from_millis(200);

pub struct Counts(Arc<Mutex<CountsFile>>);

#[derive(Serialize)]
struct CountsFile {
    version: u32,
    counts: Vec<Row>,
    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    name: String,
    #[serde(skip)]
    saved_counts: Vec<u64>,
}

#[derive(Serialize)]
struct Row {
    kind: String,
    message: String,
    count: Counter,
    /// The name of a file in the same folder.
    sample: String,
}

#[derive(Clone)]
pub struct Counter(Arc<AtomicU64>);

impl Counts {
    pub fn new(folder: PathBuf) -> Self {
        // Pids repeat, above all in containers.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(Arc::new(Mutex::new(CountsFile {
            version: FORMAT_VERSION,
            counts: Vec::new(),
            folder,
            name: format!("{COUNTS_PREFIX}{}-{}.json", now.as_micros(), process::id()),
            saved_counts: Vec::new(),
        })))
    }

    /// Adds a row with a count of 1, and saves it at once.
    pub fn begin(&mut self, kind: &str, message: &str, sample: String) -> Result<Counter> {
        let count = Counter(Arc::new(AtomicU64::new(1)));
        let mut file = lock(&self.0);
        if file.counts.is_empty() {
            let shared = Arc::downgrade(&self.0);
            let saver = thread::Builder::new().name("counts-saver".into());
            saver.spawn(move || keep_saving(&shared))?;
        }
        file.counts.push(Row { kind: kind.to_owned(), message: message.to_owned(), count: count.clone(), sample });
        file.save_if_changed()?;
        Ok(count)
    }
}

impl Drop for Counts {
    fn drop(&mut self) {
        let _ = lock(&self.0).save_if_changed();
    }
}

fn keep_saving(file: &Weak<Mutex<CountsFile>>) {
    loop {
        thread::sleep(SAVE_EVERY);
        let Some(file) = file.upgrade() else { return };
        // After a failure the next round tries again.
        let _ = lock(&file).save_if_changed();
    }
}

fn lock(file: &Mutex<CountsFile>) -> MutexGuard<'_, CountsFile> {
    file.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CountsFile {
    fn save_if_changed(&mut self) -> Result<()> {
        let counts: Vec<u64> = self.counts.iter().map(|row| row.count.get()).collect();
        if counts != self.saved_counts {
            files::write(&self.folder.join(&self.name), &serde_json::to_vec(self)?)?;
            self.saved_counts = counts;
        }
        Ok(())
    }
}

impl Counter {
    pub fn add_one(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub fn take_one_back(&self) {
        let _ = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |count| count.checked_sub(1));
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl Serialize for Counter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.get())
    }
}
