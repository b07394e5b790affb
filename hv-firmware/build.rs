fn main() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/src/bin/kernel/link.ld");
    println!("cargo::rerun-if-changed={script}");
    println!("cargo::rustc-link-arg-bins=-T{script}");
    // The Pi loads a plain image, not an ELF file.
    println!("cargo::rustc-link-arg-bins=--oformat=binary");
}
