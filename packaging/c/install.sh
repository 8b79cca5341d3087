#!/bin/sh
# Copies what `cargo build --release` made into a prefix. Nothing installed names the prefix, so
# the tree can be moved, and the C archive is this same tree.
#
# Usage: install.sh PREFIX [LIBDIR], with LIBDIR relative to PREFIX.
set -eu

prefix=${1:?usage: install.sh PREFIX [LIBDIR]}
libdir=${2:-lib}
libdir=${libdir%/}
case $libdir in
/*) echo "error: LIBDIR must be inside PREFIX, such as lib64, and $libdir is not" >&2 && exit 2 ;;
esac

root=$(dirname "$0")/../..
built=$root/target/release
lib=$prefix/$libdir
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")
abi=$(sed -n 's/^#define TICKLINE_ABI_VERSION //p' "$root/include/tickline.h")
umask 022

# `install` replaces a file, where `cp` would write into one that running programs have mapped.
put() {
  mkdir -p "$(dirname "$3")"
  install -m "$1" "$2" "$3"
}

import=
static=libtickline.a
case $(uname -s) in
Linux)
  shared=$libdir/libtickline.so.$abi
  system="-lpthread -ldl -lm -lrt"
  put 755 "$built/libtickline.so" "$prefix/$shared"
  ln -sf "libtickline.so.$abi" "$lib/libtickline.so"
  put 755 "$built/libtickline_preload.so" "$lib/libtickline_preload.so"
  ;;
Darwin)
  shared=$libdir/libtickline.$abi.dylib
  system="-liconv"
  put 755 "$built/libtickline.dylib" "$prefix/$shared"
  ln -sf "libtickline.$abi.dylib" "$lib/libtickline.dylib"
  ;;
*)
  shared=bin/tickline.dll import=$libdir/tickline.dll.lib static=tickline.lib
  system="-lkernel32 -lntdll -luserenv -lws2_32 -ldbghelp -ladvapi32"
  put 755 "$built/tickline.dll" "$prefix/$shared"
  put 644 "$built/tickline.dll.lib" "$prefix/$import"
  ;;
esac
put 644 "$built/$static" "$lib/$static"

command=tickline${import:+.exe}
put 755 "$built/$command" "$prefix/bin/$command"
for header in tickline.h tickline.hpp; do
  put 644 "$root/include/$header" "$prefix/include/$header"
done
for licence in LICENSE-APACHE LICENSE-MIT; do
  put 644 "$root/$licence" "$prefix/share/doc/tickline/$licence"
done

fill() {
  mkdir -p "$lib/$2"
  sed -e "s|@VERSION@|$version|" -e "s|@LIBDIR@|$libdir|" -e "s|@SYSTEM@|$system|" \
    -e "s|@SHARED@|$shared|" -e "s|@IMPORT@|$import|" -e "s|@STATIC@|$libdir/$static|" \
    -e "s|@UP@|$(echo "$libdir" | sed 's|[^/][^/]*|..|g')|" \
    "$root/packaging/c/$1.in" >"$lib/$2/$1"
}
fill tickline.pc pkgconfig
fill ticklineConfig.cmake cmake/tickline
fill ticklineConfigVersion.cmake cmake/tickline
