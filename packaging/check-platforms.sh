#!/bin/sh
# Type-checks everything that ships for each target given. Nothing is linked or run.
set -eu
cd "$(dirname "$0")/.."
rust=1.96.0
toolchain=$PWD/.tools/cross

has_every_target() {
  for target; do
    [ -d "$(rustc --print sysroot)/lib/rustlib/$target" ] || return 1
  done
}

if ! has_every_target "$@"; then
  PATH=$toolchain/bin:$PATH
  if ! has_every_target "$@"; then
    if ! command -v micromamba >/dev/null; then
      echo "error: run \`rustup target add $*\`, or install micromamba to have them fetched" >&2
      exit 1
    fi
    # shellcheck disable=SC2046
    micromamba create --yes --quiet --prefix "$toolchain" -c conda-forge \
      "rust=$rust" $(printf "rust-std-%s=$rust " "$@")
  fi
fi

for target; do
  # The Python package needs a Unix.
  case $target in
  *-windows-*) python= ;;
  *) python=--package=tickline-python ;;
  esac
  PYO3_NO_PYTHON=1 cargo clippy --locked --target-dir target/platforms --target "$target" \
    -p tickline -p tickline-ffi -p tickline-cli -p tickline-node $python -- -D warnings
done
