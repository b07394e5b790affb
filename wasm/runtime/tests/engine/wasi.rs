//! WASI as a C program sees it through wasi-libc.

use test_support::{Scratch, WasmKind, compile_c};
use wasm_harness::Harness;
use wasm_wasi::setup::WasiSetup;

use crate::support::Both;

const HEADERS: &str = "#include <dirent.h>\n#include <errno.h>\n#include <fcntl.h>\n#include <stdio.h>\n#include <stdlib.h>\n\
    #include <string.h>\n#include <sys/stat.h>\n#include <time.h>\n#include <unistd.h>\n\
    #define CHECK(c) if (!(c)) { printf(\"failed: %s (%s)\", #c, strerror(errno)); return 9; }\n";

fn command(folder: &Scratch, main: &str, wasi: WasiSetup) -> Both {
    let source = format!("{HEADERS} int main(int argc, char **argv) {{ char text[99] = {{0}}; {main} }}");
    let path = compile_c(folder, "tool", &source, WasmKind::Command, &[]);
    Both::new(std::fs::read(&path).unwrap(), &Harness { wasi, ..Harness::of_module(path) })
}

#[test]
fn the_input_is_on_standard_input() {
    let main = r#"int n = fread(text, 1, 98, stdin); fprintf(stderr, "[%s]", text); return n;"#;
    let mut both = command(&Scratch::default(), main, WasiSetup::default());
    for (input, verdict) in [("hello", "rejected/exit"), ("", "ok"), ("hi", "rejected/exit")] {
        let ran = both.run(input);
        assert_eq!((ran.verdict().as_str(), ran.output), (verdict, format!("[{input}]")));
    }
}

#[test]
fn a_command_gets_its_arguments_environment_and_files() {
    let folder = Scratch::default();
    let wasi = WasiSetup {
        args: vec!["--in=@@".into(), "@@".into()],
        input_name: Some("dir/a.svg".into()),
        env: [("LANG".into(), "C".into())].into(),
        files: [("etc/extra.txt".into(), folder.write("extra", "more"))].into(),
    };
    let main = r#"
        fread(text, 1, 50, fopen(argv[2], "r"));
        fread(text + strlen(text), 1, 40, fopen("/etc/extra.txt", "r"));
        CHECK(!fopen("etc/extra.txt", "w") && errno == EACCES);
        CHECK(getchar() == EOF && !getenv("PATH") && !isatty(1));
        FILE *in_place = fopen(argv[2], "a");
        CHECK(fputs("!", in_place) >= 0 && !fclose(in_place));
        printf("%s %s %s %s", argv[0], argv[1], getenv("LANG"), text);"#;
    let mut both = command(&folder, main, wasi);
    for input in ["first ", "2nd "] {
        assert_eq!(both.run(input).output, format!("tool --in=/dir/a.svg C {input}more"));
    }
}

#[test]
fn files_are_written_in_memory_and_gone_for_the_next_input() {
    let folder = Scratch::default();
    let host_file = folder.write("host.txt", "of the host");
    let main = r#"
        struct stat status;
        fread(text, 1, 98, stdin);
        CHECK(open(text, O_RDONLY) < 0 && open("/etc/passwd", O_RDONLY) < 0 && open("../../etc/passwd", O_RDONLY) < 0);
        CHECK(!mkdir("made", 0777) && mkdir("made", 0777) && errno == EEXIST);
        int fd = open("made/a", O_RDWR | O_CREAT | O_EXCL, 0666);
        CHECK(write(fd, "abcdef", 6) == 6 && pwrite(fd, "X", 1, 8) == 1 && lseek(fd, -7, SEEK_END) == 2);
        CHECK(read(fd, text, 50) == 7 && !memcmp(text, "cdef\0\0X", 7) && read(fd, text, 1) == 0);
        CHECK(!ftruncate(fd, 3) && !rename("made/a", "/tmp/b") && !stat("/tmp/b", &status) && status.st_size == 3);
        CHECK(pwrite(fd, "X", 1, 1ll << 40) < 0 && errno == ENOSPC);
        CHECK(write(fd, (char *)-16, 8) < 0 && errno == EFAULT);
        CHECK(!close(fd) && close(fd) && rename("made", "made/inner") && rmdir("/tmp") && errno == ENOTEMPTY);
        CHECK(fputs("lost", fopen("/dev/null", "w")) >= 0);
        DIR *root = opendir("/");
        for (struct dirent *entry; (entry = readdir(root));) printf("%s ", entry->d_name);
        CHECK(!rmdir("made") && !mkdir("made", 0777) && !link("/tmp/b", "c") && !unlink("/tmp/b") && !access("c", R_OK));"#;
    let mut both = command(&folder, main, WasiSetup::default());
    for _ in 0..2 {
        let ran = both.run(
            host_file.as_os_str().as_encoded_bytes().get(..90).unwrap_or(host_file.as_os_str().as_encoded_bytes()),
        );
        assert_eq!((ran.verdict().as_str(), ran.output.as_str()), ("ok", ". .. made tmp dev "));
    }
}

#[test]
fn a_listing_keeps_its_place_while_files_are_removed_or_renamed() {
    let main = r#"
        for (int i = 0; i < 500; i++) {
            sprintf(text, "/tmp/a-file-with-the-number-%d", i);
            CHECK(!close(creat(text, 0666)));
        }
        CHECK(!chdir("/tmp"));
        for (int removes = 0; removes < 2; removes++) {
            int count = 0;
            DIR *folder = opendir("/tmp");
            for (struct dirent *entry; (entry = readdir(folder));) {
                if (entry->d_name[0] == '.') continue;
                sprintf(text, "z%s", entry->d_name);
                CHECK(!(removes ? unlink(entry->d_name) : rename(entry->d_name, text)));
                count++;
            }
            printf("%d ", count);
        }
        CHECK(!rmdir("/tmp"));"#;
    assert_eq!(command(&Scratch::default(), main, WasiSetup::default()).run("").output, "500 500 ");
}

#[test]
fn time_and_randomness_repeat_and_sleep_takes_no_time() {
    let main = r#"
        struct timespec before, after;
        unsigned long long a, b;
        clock_gettime(CLOCK_MONOTONIC, &before);
        sleep(100000);
        clock_gettime(CLOCK_MONOTONIC, &after);
        CHECK(before.tv_nsec && !getentropy(&a, 8) && !getentropy(&b, 8) && a != b);
        printf("%lld %lld %llx", after.tv_sec - before.tv_sec, time(0), a);"#;
    let mut both = command(&Scratch::default(), main, WasiSetup::default());
    for _ in 0..2 {
        assert_eq!(both.run("").output, "100000 1704167200 e220a8397b1dcdaf");
    }
}
