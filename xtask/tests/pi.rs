//! `cargo xtask image`, checked with tools that are not ours; and the UF2.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use pi_protocol::card::{BLANK, LogFile};
use test_support::{Scratch, card, command, paths, repository, succeed};

const BOOT_FILES: [&str; 4] = ["start4.elf", "fixup4.dat", "bcm2711-rpi-4-b.dtb", "overlays/disable-bt.dtbo"];

fn image_task(folder: &Path) -> Command {
    let mut task = command(env!("CARGO_BIN_EXE_xtask"));
    task.current_dir(folder).args(["image", "boot", "-o", "card.img", "--size", "128", "--kernel", "kernel"]);
    task
}

fn refusal(mut task: Command) -> String {
    let output = task.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_image_has_the_boot_files_and_a_blank_log() {
    let folder = Scratch::default();
    BOOT_FILES.iter().for_each(|name| drop(folder.write(&format!("boot/{name}"), name.repeat(1000))));
    folder.write("kernel", "ours");
    succeed(&mut image_task(&folder));

    let image = folder.join("card.img");
    for name in BOOT_FILES {
        assert_eq!(card::file(&image, 1, name), name.repeat(1000).as_bytes());
    }
    assert_eq!(card::file(&image, 1, "kernel8.img"), b"ours");
    assert_eq!(card::file(&image, 1, "config.txt"), fs::read(repository("hv-firmware/config.txt")).unwrap());
    let log = card::file(&image, 2, "subprocess_logs");
    assert!(log.len() > 60 << 20 && log.iter().all(|&byte| byte == 0));
    card::check(&image, 1);
    card::check(&image, 2);

    let file = File::open(&image).unwrap();
    let found = LogFile::on_card(|place| {
        let mut sector = BLANK;
        file.read_exact_at(&mut sector, 512 * u64::from(place)).ok().map(|()| sector)
    });
    assert_eq!(found.unwrap().sector_count() as usize, log.len() / 512);
    assert!(refusal(image_task(&folder)).contains("card.img exists"));
}

#[test]
fn every_missing_file_is_named() {
    let folder = Scratch::default();
    folder.write("boot/fixup4.dat", "");
    let error = refusal(image_task(&folder));
    assert_eq!(error, "error: boot lacks start4.elf, bcm2711-rpi-4-b.dtb, overlays/disable-bt.dtbo\n");
    assert!(!folder.join("card.img").exists());
}

/// The emulator has no boot ROM, so this is what the ROM would check.
#[test]
fn the_uf2_is_whole_and_its_second_stage_has_its_checksum() {
    let file = fs::read(paths::installed(repository("target/firmware/rebooter.uf2"))).unwrap();
    let word = |bytes: &[u8], index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
    let count = file.len() as u32 / 512;
    for (index, block) in (0..).zip(file.chunks(512)) {
        let expected = [0x0a32_4655, 0x9e5d_5157, 0x2000, 0x1000_0000 + 256 * index, 256, index, count, 0xe48b_ff56];
        assert_eq!((std::array::from_fn(|index| word(block, index)), word(block, 127)), (expected, 0x0ab1_6f30));
    }
    let stage = &file[32..][..256];
    assert_eq!(crc::Crc::<u32>::new(&crc::CRC_32_MPEG_2).checksum(&stage[..252]), word(stage, 63));
}
