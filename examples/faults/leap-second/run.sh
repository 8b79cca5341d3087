#!/usr/bin/env bash
# Inserts a leap second, and tries seeds until it falls inside a timed call.
# shellcheck source=../search.sh
source "$(dirname "$0")/../search.sh"

trial() {
  "${CC:-cc}" -o "$scratch/probe" probe.c
  tickline create "$timeline" --at 2030-06-30T23:59:50Z --seed "$1"
  tickline clock "$timeline" leap insert
  tickline run --timeline "$timeline" --detach -- "$scratch/probe" "$@"
  tickline advance "$timeline" 1m
}

find_bug "negative"
