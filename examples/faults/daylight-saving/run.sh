#!/usr/bin/env bash
# Sets the wall to the night of each of a year's two changes of clocks, and runs through it.
# shellcheck source=../search.sh
source "$(dirname "$0")/../search.sh"

export TZ=America/New_York

trial() {
  tickline create "$timeline" --at 2030-01-01 --seed "$1"
  tickline clock "$timeline" jitter -2s:2s --every 10m
  tickline run --timeline "$timeline" --detach -- python3 scheduler.py "${@:2}"
  for night in 2030-03-10 2030-11-03; do
    tickline advance "$timeline" 1m
    tickline clock "$timeline" set $night 00:00:30
    tickline advance "$timeline" 4h
  done
}

find_bug "sent again"
