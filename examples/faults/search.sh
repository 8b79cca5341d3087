# Sourced by each example: finds a seed that shows the bug, shows it again, and tries the fix.
#
# The example defines `trial SEED [--fixed]`, which runs its programs on the timeline $timeline.

set -euo pipefail
cd "$(dirname "$0")"
timeline=example-$$
scratch=$(mktemp -d)
trap 'tickline remove --force "$timeline" "$timeline-base"; rm -rf "$scratch"' EXIT

fail() {
  echo "error: $1" >&2
  exit 1
}

# Prints what the programs of one trial wrote.
log_of() (
  set -e
  rm -rf "${scratch:?}"/*
  trial "$@" >/dev/null
  tickline logs "$timeline" 2>"$scratch/failures"
  [[ ! -s $scratch/failures ]] || fail "a program failed: $(tickline logs "$timeline" 2>&1)"
  tickline remove "$timeline"
)

# show_bug PATTERN SEED: the trial must print PATTERN, twice alike, and not once it is fixed.
show_bug() {
  local first again fixed
  first=$(log_of "$2")
  grep "$1" <<<"$first" || fail "the bug did not show"
  again=$(log_of "$2")
  [[ $again == "$first" ]] || fail "seed $2 gave another log"
  echo "seed $2 gives the same log again"
  fixed=$(log_of "$2" --fixed)
  [[ $fixed != *"$1"* ]] || fail "the fix does not work"
  echo "with the fix, seed $2 passes"
}

# find_bug PATTERN: tries seeds until a trial prints PATTERN.
find_bug() {
  local seed log
  for seed in {1..20}; do
    log=$(log_of "$seed")
    if [[ $log == *"$1"* ]]; then
      echo "seed $seed fails:"
      show_bug "$1" "$seed"
      return
    fi
    echo "seed $seed passes"
  done
  fail "no seed showed the bug"
}
