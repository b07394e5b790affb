#!/bin/sh
# Builds afl-shim, and AFL++ if there is none, and fuzzes.
# usage: wafl.sh FILE [FUNCTION [SEED_CSV]] [OPTIONS OF `afl-shim fuzz`]
set -eu
checkout=$(dirname "$0")
cargo build --manifest-path "$checkout/Cargo.toml" --release --locked --bin afl-shim || exit 2
if [ -z "${SHIM_AFL_DIR:-}" ] && ! command -v afl-fuzz >/dev/null; then
    afl=$(cd "$checkout" && cargo xtask afl) || exit 2
    PATH=$PATH:$afl
fi
exec "${CARGO_TARGET_DIR:-$checkout/target}/release/afl-shim" fuzz "$@"
