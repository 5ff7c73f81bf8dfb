#!/usr/bin/env bash
# Packs the built tests and benchmarks, with the libraries that they need from .deps, for a GPU
# machine that has no toolchain. docs/internals/testing.md says how to run them there.
set -euo pipefail
cd "$(dirname "$0")/.."
root=build/pack/matmill-tests
rm -rf build/pack
mkdir -p "$root"/{bench,build/python}

cp -r tests pyproject.toml "$root"
cp -r bench/*.csv bench/*.py bench/drop_in "$root/bench"
cp -a build/bin build/lib "$root/build"
cp -rL build/python/matmill "$root/build/python"
cp --parents build/tests/drop_in/*/*.so "$root"
find "$root/build" -type f -executable -exec strip {} +

# OpenBLAS is opened at run time, so ldd does not list it.
openblas=$PWD/.deps/conda/lib/libopenblas.so.0
{ echo "$openblas"; ldd build/bin/* build/lib/*.so "$openblas" | awk '$3 ~ /\/\.deps\// { print $3 }'; } |
  awk -F/ '!seen[$NF]++' | xargs cp -L --update -t "$root/build/lib"

# Most of the programs hold the same kernels, which a large dictionary finds.
tar -C build/pack --exclude=__pycache__ -c matmill-tests |
  xz --threads=0 --block-size=128MiB --lzma2=preset=1,dict=64MiB >build/matmill-tests.tar.xz
rm -rf build/pack
ls -sh build/matmill-tests.tar.xz
