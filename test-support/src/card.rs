//! Images of SD cards, made and examined with mtools and dosfstools.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::{Scratch, command, succeed};

/// A card of 64 MiB whose second partition has a log of this size, in two pieces, among other files.
pub fn with_log(folder: &Scratch, log_bytes: usize) -> PathBuf {
    let image = folder.join("card.img");
    let file = File::create(&image).unwrap();
    file.set_len(64 << 20).unwrap();
    let (start, length) = (4096u32, 126_976u32);
    file.write_all_at(&[&[0, 0, 0, 0, 0x0c, 0, 0, 0], &start.to_le_bytes()[..], &length.to_le_bytes()].concat(), 462)
        .unwrap();
    file.write_all_at(&[0x55, 0xaa], 510).unwrap();
    succeed(command("/sbin/mkfs.vfat").args(["-F32", "-s1", "--offset", &start.to_string()]).arg(&image));

    let copy = |name: &str, contents: &[u8]| {
        succeed(command("mcopy").args(["-i", &partition(&image, 2)]).arg(folder.write(name, contents)).arg("::"));
    };
    copy("subprocess_logs.old", &[1; 2000]);
    copy("subprocess_logs_2", b"not the log");
    succeed(command("mdel").args(["-i", &partition(&image, 2), "::subprocess_logs.old"]));
    // Without its hint of the next free cluster, mtools fills the gap first.
    file.write_all_at(&[0xff; 4], u64::from(start + 1) * 512 + 492).unwrap();
    copy("subprocess_logs", &vec![0; log_bytes]);
    image
}

/// The contents of a file on partition 1 or 2.
pub fn file(image: &Path, number: u64, name: &str) -> Vec<u8> {
    let folder = Scratch::default();
    succeed(command("mcopy").args(["-i", &partition(image, number), &format!("::{name}")]).arg(folder.join("file")));
    fs::read(folder.join("file")).unwrap()
}

/// fsck.vfat must have nothing to say about the partition but its summary.
pub fn check(image: &Path, number: u64) {
    let (folder, [start, length]) = (Scratch::default(), extent(image, number));
    let mut source = File::open(image).unwrap();
    source.seek(SeekFrom::Start(start)).unwrap();
    io::copy(&mut source.take(length), &mut File::create(folder.join("partition")).unwrap()).unwrap();
    let report = succeed(command("/sbin/fsck.vfat").arg("-n").arg(folder.join("partition")));
    assert_eq!(report.lines().count(), 2, "{report}");
}

/// As mtools names it.
fn partition(image: &Path, number: u64) -> String {
    format!("{}@@{}", image.display(), extent(image, number)[0])
}

/// Its start and length, in bytes.
fn extent(image: &Path, number: u64) -> [u64; 2] {
    let mut fields = [[0; 4]; 2];
    File::open(image).unwrap().read_exact_at(fields.as_flattened_mut(), 438 + 16 * number).unwrap();
    fields.map(|field| 512 * u64::from(u32::from_le_bytes(field)))
}
