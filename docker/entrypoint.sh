#!/bin/sh
# Runs `afl-shim fuzz`, or the command that the first argument names, and never as root.
set -eu

if [ "$(id -u)" = 0 ]; then
    # Docker makes a missing host folder as root.
    if [ "$(stat -c %u /out)" = 0 ]; then
        chown fuzz:fuzz /out || echo "entrypoint: cannot give /out to the user fuzz" >&2
    fi
    # As the folder's owner we can write it, and the results are that user's on the host.
    user=$(stat -c %u /out) group=$(stat -c %g /out)
    [ "$user" != 0 ] || user=fuzz
    [ "$group" != 0 ] || group=fuzz
    exec setpriv --reuid "$user" --regid "$group" --clear-groups --no-new-privs "$0" "$@"
fi

# An --env-file names the host's folders.
export LOCAL_WASM_DIR=/wasm SHIM_OUT=/out SHIM_AFL_DIR=/usr/local/bin
export XDG_CACHE_HOME="${XDG_CACHE_HOME:-/tmp/cache-$(id -u)}"

if [ $# -gt 0 ] && afl-shim help "$1" >/dev/null 2>&1; then
    exec afl-shim "$@"
fi
exec afl-shim fuzz "$@"
