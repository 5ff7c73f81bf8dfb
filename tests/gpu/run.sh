#!/usr/bin/env bash
# Runs the tests that need a GPU, without CMake, in a checkout or in what `make pack` made.
#
#   tests/gpu/run.sh [SUITE...]     (default: all; the names are below)
#
# JOBS tests run at once, by default 1. Most of their time goes into references on the CPU, and each
# can take 6 GB of GPU memory. The logs go to build/gpu-tests.
# The suites in Python need `python3` with NumPy and pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
logs=build/gpu-tests
rm -rf "$logs"
mkdir -p "$logs"
export LD_LIBRARY_PATH=$PWD/build/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export PYTHONPATH=$PWD/build/python MATMILL_BIN=$PWD/build/bin/matmill
export MATMILL_TEST_HELPERS=$PWD/build/tests/drop_in/blas MATMILL_TEST_PRELOAD=
(($# > 0)) ||
  set -- drop_in/cublas stream/distribute kernels accuracy python cli drop_in/blas gemm stream ops \
    verify multiply passes gemm_first_call
# Without a GPU, all would be skipped.
"$MATMILL_BIN" multiply normal:8x8:1 normal:8x8:2 -o "$logs/first.npy" --device 0 --quiet

# A line for each process. One runs a whole test suite, since CUDA takes seconds to start.
list() {
  case $1 in
    drop_in/cublas) printf '%s\n' "$1 pytest" "$1 all_the_memory" ;;
    */*) echo "$1 pytest" ;;
    cli | python) (cd tests && printf '%s pytest\n' "$1"/test_*.py) ;;
    *)
      "build/bin/$1_test" --gtest_list_tests --gtest_filter='*/gpu*:*.gpu_*:*_gpu' |
        awk -v program="$1" '/^[^ ].*\.$/ { print program, $1 "*/gpu*:" $1 "gpu_*:" $1 "*_gpu" }'
      ;;
  esac
}

run() {
  local suite=${2%%.*}
  local log=$logs/${1//\//-}-${suite//\//-}.txt
  if [[ $2 == pytest ]]; then
    python3 -B -m pytest -q -rs -p no:cacheprovider -k 'gpu and not all_the_memory' "tests/$1" ||
      (($? == 5)) # The file has no test for a GPU.
  elif [[ $2 == all_the_memory ]]; then
    python3 -B -m pytest -q -rs -p no:cacheprovider -k "$2" "tests/$1"
  else
    "build/bin/$1_test" --gtest_filter="$2"
  fi >"$log" 2>&1 || { echo "FAILED: see $log" && return 1; }
}
export -f run
export logs

# These watch the GPU's free memory or its streams, or take nearly all of it.
alone=' (Contexts|Workspace)\.|test_(guest|streams)|all_the_memory'
for suite; do list "$suite"; done >"$logs/list"
failed=0
{ grep -vE "$alone" "$logs/list" || true; } | xargs -r -n 2 -P "${JOBS:-1}" bash -c 'run "$@"' - || failed=1
{ grep -E "$alone" "$logs/list" || true; } | xargs -r -n 2 bash -c 'run "$@"' - || failed=1
echo "$(cat "$logs"/*.txt | grep -c '^\[ *OK \]') C++ tests passed, in $SECONDS s"
echo "$(cat "$logs"/*.txt | grep -oE '[0-9]+ passed' | awk '{ sum += $1 } END { print sum + 0 }')" \
  "Python tests passed"
exit $failed
