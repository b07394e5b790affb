#[path = "../../build-support/firmware.rs"]
mod firmware;
#[path = "../../build-support/mutator.rs"]
mod mutator;

fn main() {
    mutator::compile("src/mutator/plugin.rs");
    let package = std::env::current_dir().expect("cargo starts us in the package");
    firmware::compile(package.ancestors().nth(2).expect("the package is pi/client"));
}
