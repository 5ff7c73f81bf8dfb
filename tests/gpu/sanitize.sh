#!/usr/bin/env bash
# Runs compute-sanitizer over small GPU tests that between them launch every kernel.
#
#   tests/gpu/sanitize.sh [memcheck] [racecheck] [synccheck]     (default: all three)
#
# The logs go to build/sanitizer.
set -euo pipefail
build=$(dirname "$0")/../../build
logs=$build/sanitizer
mkdir -p "$logs"
(($# > 0)) || set -- memcheck racecheck synccheck

tests=(
  kernels_test:Tactics.OfEveryKernelOnSmallProducts
  kernels_test:Strassen.KeepsEveryBit
  gemm_test:Shapes.EveryPairOfTypes
  gemm_test:Shapes.WholeVectorsInEveryOrder
  gemm_test:Values.ZeroKOnlyScalesC
  gemm_test:Indirect.InEveryTypeAndOrder
  gemm_test:Segments.AlongEachAxis
  accuracy_test:Guard.FixesUpInUnalignedAndStridedMatrices
  accuracy_test:Residues.WhereFp64IsSlowWiderDataAreEmulated
  accuracy_test:Tf32.EveryOrderWithAndWithoutBeta
  passes_test:Passes
  ops_test:DistanceTest.InAnyTypeOrderAndPlan
  ops_test:GramTest.EveryWayToNormalizeOnAnyPlan
  ops_test:GramTest.CosinesOfNarrowTypesOnAnyPlan
  ops_test:GramTest.LongLinesAreMeasuredByManyThreads
  ops_test:GramTest.HalvingCoversADiagonalBlock
  ops_test:MissingTest
  ops_test:PickTest
  ops_test:SearchTest.InEveryKernel
  ops_test:SelectTest.AFewFilteredBlocksMatchAPlainLoop
  verify_test:GpuProbes.InLittleMemory
)

# Only matmill's own kernels are checked. Some of cuBLAS's fault under racecheck, so another library
# takes its name, and matmill does without it.
for version in 12 13; do
  ln -sf "$(ldconfig -p | awk '$1 == "libm.so.6" { print $NF; exit }')" "$logs/libcublasLt.so.$version"
done
export LD_LIBRARY_PATH=$logs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# A test that is skipped for want of a GPU is a failure. In f64, a large k runs no further kernel.
check() {
  local tool=$1 program=${2%:*} name=${2#*:}
  local log=$logs/$tool-$name.txt
  if compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no \
    --kernel-name kns=_ZN2mm "$build/bin/$program" \
    --gtest_filter="*$name*/gpu*:-*/gpu_cublas:F64/Guard.LargeK*" >"$log" 2>&1 &&
    grep -q '^\[ *OK \]' "$log"; then
    echo "passed: $tool $name, by $SECONDS s"
  else
    echo "FAILED: $tool $name; see $log"
    return 1
  fi
}

failed=0
for tool; do
  started=()
  # In the first, a stage's readers meet at a barrier and one thread releases it for all. racecheck
  # takes that for a race, even in a ring of two plain buffers. The second takes it many minutes.
  more=(gemm_test:Segments.OfManyBlocks accuracy_test:Guard.LargeKIsSplit)
  [[ $tool != racecheck ]] || more=()
  for test in "${tests[@]}" "${more[@]}"; do
    check "$tool" "$test" &
    started+=($!)
  done
  for process in "${started[@]}"; do wait "$process" || failed=1; done
done
exit $failed
