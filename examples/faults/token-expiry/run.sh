#!/usr/bin/env bash
# Now and then puts the API's wall 1.5 s ahead, until a token expires between check and use.
# shellcheck source=../search.sh
source "$(dirname "$0")/../search.sh"

trial() {
  tickline create "$timeline" --at 2030-01-01T00:00:00Z --seed "$1"
  tickline clock "$timeline" jitter '0[9],1.5s[1]' --every 30s --host api
  tickline run --timeline "$timeline" --host api --detach -- python3 api.py "$scratch/api"
  # Time moves only once the API waits, so by then it is listening.
  tickline advance "$timeline" 1s
  tickline run --timeline "$timeline" --host client --detach -- \
    python3 client.py "$scratch/api" "${@:2}"
  tickline advance "$timeline" 5m
}

find_bug "lost"
