#[path = "../../build-support/mutator.rs"]
mod mutator;

fn main() {
    mutator::compile("src/mutator/plugin.rs");
}
