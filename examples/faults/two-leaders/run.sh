#!/usr/bin/env bash
# Slows the leader's wall more and more, to find the largest skew that the lease tolerates.
# shellcheck source=../search.sh
source "$(dirname "$0")/../search.sh"

seed=7
run_s=300

# Every trial branches from this state, so each sees the same jitter.
tickline create "$timeline-base" --at 2030-01-01T00:00:00Z --seed $seed
tickline clock "$timeline-base" jitter -80ms:80ms --every 1m --host b >/dev/null

trial() {
  tickline create "$timeline" --from "$timeline-base" --seed "$1"
  tickline clock "$timeline" drift "-${ppm}ppm" --host a
  for host in a b; do
    tickline run --timeline "$timeline" --host $host --detach -- \
      python3 node.py $host "$scratch/lease" "${@:2}"
    tickline advance "$timeline" 500ms
  done
  tickline advance "$timeline" $((run_s - 1))s
}

safe=0 unsafe=16000
while ((unsafe - safe > 250)); do
  ppm=$(((safe + unsafe) / 2))
  log=$(log_of $seed)
  if [[ $log == *"two leaders"* ]]; then
    unsafe=$ppm
    echo "drift -${ppm}ppm: two leaders"
  else
    safe=$ppm
    echo "drift -${ppm}ppm: one leader"
  fi
done
echo "largest skew tolerated: $((safe * run_s / 1000))ms (-${safe}ppm for ${run_s}s)"

ppm=$unsafe
show_bug "two leaders" $seed
