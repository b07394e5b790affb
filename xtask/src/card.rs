//! Makes the image of an SD card: the boot files on one partition, and an empty log on another.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fatfs::{FatType, FileSystem, FormatVolumeOptions, FsOptions};
use pi_protocol::card::LOG_FILE_NAME;
use test_support::repository;
use xshell::Shell;

use crate::firmware;

const ARGUMENTS: &str = "BOOT_DIR [-o FILE] [--size MIB] [--kernel FILE]";

/// Raspberry Pi's own files, which are not ours to ship.
const BOOT_FILES: [&str; 4] = ["start4.elf", "fixup4.dat", "bcm2711-rpi-4-b.dtb", "overlays/disable-bt.dtbo"];
const CONFIG: &str = include_str!("../../hv-firmware/config.txt");

const MIB: u64 = 1 << 20;
const BOOT_PARTITION: Range<u64> = MIB..64 * MIB;

struct Request {
    boot_folder: PathBuf,
    out: PathBuf,
    mebibytes: u64,
    kernel: Option<PathBuf>,
}

pub fn run(shell: &Shell, arguments: &[String]) -> Result<()> {
    let request = parse(arguments)?;
    let mut files = read_boot_files(&request.boot_folder)?;
    let kernel = request.kernel.map_or_else(|| firmware::HYPERVISOR.build(shell), Ok)?;
    files.push(("kernel8.img", fs::read(&kernel).with_context(|| format!("cannot read {}", kernel.display()))?));
    files.push(("config.txt", CONFIG.into()));

    let out = &request.out;
    // An old image may hold logs, and a device would keep its old data where we write nothing.
    ensure!(!out.exists(), "{} exists: remove it, or name another file with -o", out.display());
    out.parent().map_or(Ok(()), fs::create_dir_all)?;
    let image = File::create_new(out).with_context(|| format!("cannot write {}", out.display()))?;
    if let Err(error) = write_image(&image, request.mebibytes * MIB, &files) {
        fs::remove_file(out)?;
        return Err(error.context(format!("cannot make {}", out.display())));
    }
    println!("{}", out.display());
    Ok(())
}

fn parse(arguments: &[String]) -> Result<Request> {
    let usage = format!(
        "usage: cargo xtask image {ARGUMENTS}\nBOOT_DIR holds Raspberry Pi's {}: it is `boot` in their firmware \
         repository, or the first partition of a Raspberry Pi OS card",
        BOOT_FILES.join(", ")
    );
    let (mut boot_folder, mut out, mut mebibytes, mut kernel) =
        (None, repository("target/firmware/card.img"), 2048, None);
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().with_context(|| format!("{argument} needs a value"));
        match argument.as_str() {
            "-o" | "--out" => out = value()?.into(),
            "--kernel" => kernel = Some(value()?.into()),
            "--size" => mebibytes = value()?.parse().unwrap_or(0),
            folder if boot_folder.is_none() && !folder.starts_with('-') => boot_folder = Some(folder.into()),
            _ => bail!(usage),
        }
    }
    // QEMU takes only a power of two, and a file on FAT32 ends at 4 GiB.
    ensure!([128, 256, 512, 1024, 2048, 4096].contains(&mebibytes), "--size takes 128, 256, 512, 1024, 2048 or 4096");
    Ok(Request { boot_folder: boot_folder.context(usage)?, out, mebibytes, kernel })
}

fn read_boot_files(folder: &Path) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let missing: Vec<_> = BOOT_FILES.into_iter().filter(|name| !folder.join(name).is_file()).collect();
    ensure!(missing.is_empty(), "{} lacks {}", folder.display(), missing.join(", "));
    let read = |name| Ok((name, fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"))?));
    BOOT_FILES.into_iter().map(read).collect()
}

fn write_image(image: &File, bytes: u64, boot_files: &[(&str, Vec<u8>)]) -> Result<()> {
    let log_partition = BOOT_PARTITION.end..bytes;
    image.set_len(bytes)?;
    image.write_all_at(&partition_table([&BOOT_PARTITION, &log_partition]), 0)?;

    let boot = format(image, BOOT_PARTITION, *b"BOOT       ")?;
    // Counting the free clusters has their number recorded.
    boot.stats()?;
    boot.root_dir().create_dir("overlays")?;
    mend_dot_entries(image)?;
    for (name, contents) in boot_files {
        boot.root_dir().create_file(name)?.write_all(contents)?;
    }
    boot.unmount()?;

    let logs = format(image, log_partition, *b"LOGS       ")?;
    let stats = logs.stats()?;
    let cluster = vec![0; stats.cluster_size() as usize];
    let mut log = logs.root_dir().create_file(LOG_FILE_NAME)?;
    (0..stats.free_clusters()).try_for_each(|_| log.write_all(&cluster))?;
    drop(log);
    Ok(logs.unmount()?)
}

/// fatfs gives a new folder's `.` and `..` long names, and `..` the root's cluster instead of 0.
fn mend_dot_entries(image: &File) -> Result<()> {
    for place in BOOT_PARTITION.step_by(512) {
        let mut entries = [[0; 32]; 4];
        image.read_exact_at(entries.as_flattened_mut(), place)?;
        let [_, dot, _, mut dots] = entries;
        if dot.starts_with(b".  ") && dots.starts_with(b".. ") {
            dots[26] = 0;
            return Ok(image.write_all_at([dot, dots, [0; 32], [0; 32]].as_flattened(), place)?);
        }
    }
    Ok(())
}

fn partition_table(partitions: [&Range<u64>; 2]) -> [u8; 512] {
    /// FAT32, addressed by sector number; the cylinder fields say "too large".
    const ENTRY_START: [u8; 8] = [0, 0xfe, 0xff, 0xff, 0x0c, 0xfe, 0xff, 0xff];
    let mut table = [0; 512];
    for (entry, bytes) in table[446..].chunks_mut(16).zip(partitions) {
        let sectors = [bytes.start, bytes.end - bytes.start].map(|bytes| ((bytes / 512) as u32).to_le_bytes());
        entry.copy_from_slice(&[&ENTRY_START, sectors.as_flattened()].concat());
    }
    table[510..].copy_from_slice(&[0x55, 0xaa]);
    table
}

fn format(image: &File, bytes: Range<u64>, label: [u8; 11]) -> io::Result<FileSystem<Partition<'_>>> {
    // As large as FAT32's least number of clusters allows, so that the board has a short chain to follow.
    let cluster_bytes = 1 << ((bytes.end - bytes.start) / 70_000).ilog2();
    let options =
        FormatVolumeOptions::new().fat_type(FatType::Fat32).bytes_per_cluster(cluster_bytes).volume_label(label);
    let partition = || Partition { image, bytes: bytes.clone(), position: 0 };
    fatfs::format_volume(partition(), options)?;
    FileSystem::new(partition(), FsOptions::new())
}

struct Partition<'a> {
    image: &'a File,
    bytes: Range<u64>,
    position: u64,
}

impl Read for Partition<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.image.read_exact_at(buffer, self.bytes.start + self.position)?;
        self.position += buffer.len() as u64;
        Ok(buffer.len())
    }
}

impl Write for Partition<'_> {
    /// Skips what is there already, which leaves the log as a hole that takes no disk space.
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let (place, mut present) = (self.bytes.start + self.position, vec![0; buffer.len()]);
        self.read_exact(&mut present)?;
        if present != buffer {
            self.image.write_all_at(buffer, place)?;
        }
        Ok(buffer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Partition<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
            SeekFrom::End(offset) => (self.bytes.end - self.bytes.start).saturating_add_signed(offset),
        };
        Ok(self.position)
    }
}
