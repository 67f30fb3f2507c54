#!/usr/bin/env bash
# Runs the bundle that `cargo xtask bundle` made, on a machine with a GPU.
set -uo pipefail

usage() {
  cat >&2 <<'END'
usage: run.sh OUTPUT_FOLDER [STEP..] [-- ARG..]

  conformance  the suites, built for debug and for release
  examples     every example on the GPU
  sanitizer    the release suites and the examples under compute-sanitizer
  bench        hetacc beside hand-written CUDA, which needs nvcc
  broad        plain spellings of many workloads beside CUDA, which needs nvcc
  peers        OpenACC, CuPy and CubeCL, in a bundle that was made with --peers

Without a step, all that the bundle has run. Each leaves STEP.log in the folder,
and bench and peers leave JSON for `cargo xtask report`. The ARGs go to the suite
and the benchmarks, as filters.
SANITIZER_TOOLS picks among memcheck, racecheck and synccheck (default: all).
END
  exit 2
}

# Runs a command. A failure fails the step, but does not end it: GPU time is dear.
attempt() {
  echo "\$ $*"
  "$@" || failures+=("$*")
}

# The same for a command that prints JSON, which is kept under a tool's name.
measure() {
  "${@:2}" | tee "$output/$1.json" || failures+=("$1")
}

# The same for a suite under a command. The sanitizer runs one kernel at a time, so each core has a process.
# It hangs after the hundreds of processes that the two skipped tests start, none of which uses a GPU.
# Under racecheck, the tests of recursion take too long.
in_batches() {
  echo "\$ ${*:2} $1"
  local skipped=(--skip faults::a_device_may_)
  [[ $* != *racecheck* ]] || skipped+=(--skip recursion::)
  "$1" --list "${skipped[@]}" "${arguments[@]}" | sed -n 's/: test$//p' |
    xargs --no-run-if-empty --max-procs "$(nproc)" --max-args 10 "${@:2}" "$1" --exact ||
    failures+=("${*:2} $1")
}

run_step() {
  local failures=() program tool sanitize
  case $1 in
    conformance)
      for program in "$bundle"/{conformance,residency,chains,stops}-*; do
        attempt "$program" --quiet "${arguments[@]}"
      done
      attempt "$bundle/residency-release" --ignored "${arguments[@]}"
      ;;
    examples)
      for program in "$bundle"/examples/*; do
        attempt "$program"
      done
      attempt "$bundle/cargo-hetacc" profile --output "$output/profile.html" --program "$bundle/examples/batch_statistics"
      attempt env HETACC_DEVICE=0,0 "$bundle/examples/multi_gpu_add"
      attempt env HETACC_DEVICE=0,0 "$bundle/examples/heat" 8192 "$output/heat.png"
      ;;
    sanitizer)
      for tool in ${SANITIZER_TOOLS:-memcheck racecheck synccheck}; do
        sanitize=(compute-sanitizer --tool "$tool" --error-exitcode 1)
        for program in "$bundle"/{conformance,residency,chains,stops}-release; do
          in_batches "$program" "${sanitize[@]}"
        done
        for program in "$bundle"/examples/*; do
          # Its sweep would take hours there.
          [[ $program == */break_even ]] || attempt "${sanitize[@]}" "$program"
        done
      done
      ;;
    bench)
      attempt "$bundle/compare" --cuda "$bundle/cuda" --json "$output/bench.json" "${arguments[@]}"
      attempt "$bundle/trace_cost"
      ;;
    broad)
      attempt "$bundle/broad" --cuda "$bundle/cuda" "${arguments[@]}"
      ;;
    peers)
      measure openacc env LD_LIBRARY_PATH="$bundle/peers:${LD_LIBRARY_PATH:-}" "$bundle/peers/openacc"
      measure cupy python3 -B "$bundle/peers/run.py"
      attempt python3 -B "$bundle/peers/batches.py" "$bundle/examples/batch_statistics"
      measure cubecl "$bundle/peers/cubecl-peer"
      ;;
  esac
  ((${#failures[@]} == 0)) || { printf 'failed: %s\n' "${failures[@]}"; return 1; }
}

all_steps=(conformance examples sanitizer bench broad peers)
is_step() { [[ " ${all_steps[*]} " == *" $1 "* ]]; }

if (($# == 0)) || [[ $1 == -* ]] || is_step "$1"; then usage; fi
bundle=$(dirname "$0")
output=$1
shift
steps=()
while (($# > 0)) && [[ $1 != -- ]]; do
  is_step "$1" || usage
  steps+=("$1")
  shift
done
arguments=("${@:2}")
[[ -d $bundle/peers ]] || unset 'all_steps[-1]'
((${#steps[@]} > 0)) || steps=("${all_steps[@]}")

mkdir -p "$output" || exit
export HETACC_STRICT=1 HETACC_REQUIRE_GPU=1 HETACC_DEVICE=gpu
# cudarc looks for NVRTC and cuBLAS by names that only the toolkit's own folder is sure to have.
if nvcc=$(command -v "${NVCC:-nvcc}"); then
  toolkit=$(dirname "$(realpath "$nvcc")")/..
  export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$toolkit/lib64
fi
summary=()
status=0
for step in "${steps[@]}"; do
  SECONDS=0
  if run_step "$step" 2>&1 | tee "$output/$step.log"; then
    summary+=("$step: passed in $SECONDS s")
  else
    summary+=("$step: FAILED in $SECONDS s")
    status=1
  fi
done
printf '%s\n' "${summary[@]}"
exit "$status"
