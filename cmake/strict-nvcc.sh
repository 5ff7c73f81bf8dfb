#!/usr/bin/env bash
# Runs a compiler command, and fails if ptxas serialised wgmma or ignored setmaxnreg. It reports
# those as mere information, which no flag turns into an error.
output=$("$@" 2>&1)
status=$?
[[ -z $output ]] || echo "$output" >&2
if grep -qE 'Potential Performance Loss|instructions are serialized|setmaxnreg.* ignored' <<<"$output"; then
  echo "error: MATMILL_WERROR forbids the loss of speed that ptxas reports above" >&2
  exit 1
fi
exit $status
