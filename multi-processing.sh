#!/bin/sh
# As wafl.sh, with N instances.
set -eu
case ${1:-} in
'' | *[!0-9]*)
    echo "usage: $0 N FILE [FUNCTION [SEED_CSV]] [OPTIONS]" >&2
    exit 2
    ;;
esac
exec "$(dirname "$0")/wafl.sh" -j "$@"
