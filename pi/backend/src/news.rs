//! Gets scores and notices from the shims, whose output afl-fuzz discards, to the user.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pi_client::score::{self, Row};
use shim_target::Reporter;

/// Below an instance's folder.
const NOTICES: &str = "shim/notices.txt";

/// Called in a shim. If neither way works, the campaign still matters more than the notice.
pub fn notify(instance: &Path, text: &str) {
    afl_bridge::show(&format!("afl-shim: {text}\n"));
    let path = instance.join(NOTICES);
    let _ = (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| File::options().create(true).append(true).open(&path))
        .and_then(|mut file| file.write_all(format!("{text}\n").as_bytes()));
}

/// Called in `fuzz`, before its instances start.
pub fn reporter(instances: &[PathBuf]) -> Reporter {
    let follow = |instance: &PathBuf| {
        let tail = |file| Tail::from_end(instance.join(file));
        let name = instance.file_name().unwrap_or_default().display();
        let label = if instances.len() > 1 { format!("{name}: ") } else { String::new() };
        (label, tail(score::FILE), tail(NOTICES))
    };
    let mut instances: Vec<_> = instances.iter().map(follow).collect();
    Box::new(move || {
        for (label, scores, notices) in &mut instances {
            for row in scores.new_lines().lines().filter_map(Row::parse) {
                tracing::info!("{label}{row}");
            }
            for notice in notices.new_lines().lines() {
                tracing::warn!("{label}{notice}");
            }
        }
    })
}

/// Follows a file that grows by lines, and may be replaced.
struct Tail {
    path: PathBuf,
    file: Option<File>,
    unfinished: String,
}

impl Tail {
    fn from_end(path: PathBuf) -> Self {
        let mut tail = Self { path, file: None, unfinished: String::new() };
        tail.new_lines();
        tail
    }

    fn new_lines(&mut self) -> String {
        let inode = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|metadata| metadata.ino());
        if inode(fs::metadata(&self.path)) != self.file.as_ref().and_then(|file| inode(file.metadata())) {
            self.file = File::open(&self.path).ok();
            self.unfinished.clear();
        }
        if let Some(file) = &mut self.file {
            let _ = file.read_to_string(&mut self.unfinished);
        }
        let whole = self.unfinished.rfind('\n').map_or(0, |last| last + 1);
        self.unfinished.drain(..whole).collect()
    }
}
