#!/usr/bin/env bash
# Installs the package into a new environment, and does its main jobs there, outside the checkout.
#
#   tests/python/installed.sh PYTHON WHEEL
#   tests/python/installed.sh PYTHON CHECKOUT [PIP'S OPTIONS...]
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd -P)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH LD_LIBRARY_PATH

"$1" -m venv --without-pip "$work/env"
"$root/.deps/python/bin/python" -m pip --python "$work/env" install --quiet --no-compile \
  "${@:2}" h5py netCDF4 pandas scipy
cd "$work"
PATH=$work/env/bin:$PATH

matmill convert normal:600x500:1 a.npy --quiet
matmill convert normal:500x400:2 b.h5 --quiet
matmill multiply a.npy b.h5 -o c.npy --host-memory 2MB --verify
MATMILL_LOG=1 matmill run -- python -c 'import numpy; numpy.ones((9, 8)) @ numpy.ones((8, 7))' 2>log
grep dgemm log

# Each of these brings its own build of a library that the package carries.
others=ssl,zlib,bz2,pandas,h5py,netCDF4,scipy.linalg
python "$root/tests/python/neighbours.py" "$others,matmill"
python "$root/tests/python/neighbours.py" "matmill,$others"
# So does a program that is linked with HDF5, and there its symbols come before the package's.
LD_PRELOAD=$(echo env/lib/python*/site-packages/h5py.libs/libhdf5-*) \
  matmill multiply a.npy b.h5 -o c.h5 --verify

# An interpreter that has a C++ library of its own keeps it, even if matmill is imported first.
python - <<'END'
import sys
from pathlib import Path

import matmill

own = Path(sys.base_prefix, "lib/libstdc++.so.6")
assert not own.exists() or str(own.resolve()) in Path("/proc/self/maps").read_text()
END

python - "$root" "$(realpath "$root/.deps")" <<'END'
import sys
from pathlib import Path

import numpy as np

import matmill

a, b = np.load("a.npy"), np.asarray(matmill.open("b.h5"))
bound = 500 * 2.0**-24 * (abs(a) @ abs(b))
for result in np.load("c.npy"), matmill.matmul("a.npy", "b.h5", verify=True), matmill.matmul(a, b):
    assert np.all(abs(result - a.astype(float) @ b) <= bound)

package = Path(matmill.__file__).parent
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
for name in "nanobind", "dlpack", "hdf5", "libopenblas":
    assert list(package.glob(f"share/doc/matmill/licences/{name}*/*")), name
# The interpreter, which may be the checkout's, brings libraries of its own.
own = str(Path(sys.base_prefix).resolve())
loaded = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
checkout = tuple(f"{path}/" for path in sys.argv[1:])
strays = [path for path in loaded if path.startswith(checkout) and not path.startswith(own)]
assert not strays, strays
print(f"matmill {matmill.__version__} works from {package}")
END
