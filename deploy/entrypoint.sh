#!/bin/sh
# numba reads its cache only from a directory that it can also write to, and the image may be read-only.
set -eu
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/../kernels/." "$NUMBA_CACHE_DIR"
exec streamens "$@"
