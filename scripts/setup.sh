#!/usr/bin/env bash
# Installs what a goal needs into .deps/ of this checkout, without root, and says so first.
#
#   scripts/setup.sh build    tools and libraries, in .deps/conda
#   scripts/setup.sh test     those, GoogleTest, Python in .deps/python, and small programs that
#                             tests run, in .deps/programs or else $MATMILL_PROGRAMS
#   scripts/setup.sh lint     the same as test, and the formatters and linters
#   scripts/setup.sh all      the same as test, and the large programs
#   scripts/setup.sh mpi      the same as test, and Open MPI and ScaLAPACK in .deps/mpi
#   scripts/setup.sh cuda12   the same as test, and CUDA 12's compiler in .deps/cuda12
#   scripts/setup.sh docs     the same as test, and Sphinx and Doxygen
#   scripts/setup.sh publish  the same as test, the tools that make distributions, and older Pythons
#
# It also writes .deps/toolchain.cmake, which the CMake presets read. CUDA=12.9 in the environment
# installs that toolkit whatever the machine has, as a cluster's login node may need.
set -euo pipefail

goal=${1:-}
deps=$(realpath -m "$(dirname "$0")/../.deps")
prefix=$deps/conda
programs=${MATMILL_PROGRAMS:-$deps/programs}

libraries=(cli11=2.7.2 fmt=12.2.0 nlohmann_json=3.12.0 'libopenblas=0.3.34=*pthreads*')
formats=('hdf5=2.2.0=nompi*' liblzf=3.6 libzip=1.12.1 zlib=1.3.2 fast_float=8.1.0)
cutlass=cutlass=4.3.5
dlpack=dlpack=1.3
# This renames the libraries that are bundled.
patchelf=patchelf=0.19.2
# Every nvcc from 12.0 on accepts this compiler.
compiler=(gcc=12 gxx=12)
# Later builds of GoogleTest need a newer libstdc++ than g++ 12 links against.
gtest=gtest=1.14.0
python=(python=3.12 numpy=2 pytest=8 pip)
# These write the files that tests read, and read the ones that matmill writes.
python+=(scipy=1 h5py=3 pandas=3 safetensors=0.8 ml_dtypes=0.5)
linters=(clang-format==14.0.6 clang-tidy==22.1.8 ruff==0.16.9 mypy==2.5.0)
# These build the Python package, and test it.
bindings=(nanobind==3.1.0 scikit-build-core==1.2.1)
publishing=(auditwheel==6.8.2 build==1.6.1)
older_pythons=(3.10 3.11)
testing=(hypothesis==6.177.3 tqdm==4.70.2)
# These write NetCDF, AnnData, Zarr and Parquet files, and say what they mean.
writers=(netCDF4==1.7.6 xarray==2026.9.0 anndata==0.13.5 zarr==3.5.0 dask==2026.11.0 pyarrow==27.0.0)
# This draws the plots of docs/performance. Another version would write other bytes.
plotting=matplotlib==3.11.2
site=(sphinx==9.1.1 myst-parser==5.2.1 breathe==5.1.0 sphinx-autoapi==3.9.0 furo==2025.12.19)
# Breathe cannot read the function pointers that later versions write.
doxygen=doxygen=1.9.5
frameworks=(python=3.12 numpy=2 pytest=8 pip pytorch-cpu=2.10.0 jax=0.10.2 'jaxlib=0.10.2=cpu*')
# The CPU device uses this if it is there, so only tests need it.
onednn='onednn=3.13.4=omp*'
# Programs that the drop-in BLAS is tested under.
netlib=(libblas-test libblas3 liblapack-test liblapack3 libtmglib3 libgfortran5)
numpy_wheel=numpy==2.5.5
scipy_wheel=scipy==1.18.1
r=r-base=4.6
octave=octave=10
# For tests alone: what users run must be built with their launcher's MPI.
mpi=(openmpi=4.1 scalapack=2.2)
cuda12=(cuda-version=12.9 cuda-nvcc-tools cuda-nvvm-impl cuda-nvcc-dev_linux-64 cuda-cudart-dev_linux-64
  libcublas-dev)

micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3

say() { echo "setup: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# at_least LEAST COMMAND...: whether the first version number that the command prints is that high.
at_least() {
  local found
  found=$("${@:2}" 2>/dev/null | grep -oE '[0-9]+\.[0-9]+' | sed -n 1p) || return 1
  printf '%s\n' "$1" "$found" | sort -C -V
}

find_micromamba() {
  micromamba=$(command -v micromamba) && return
  micromamba=$deps/micromamba
  [[ -x $micromamba ]] && return
  [[ $(uname -sm) == 'Linux x86_64' ]] || die "on $(uname -sm), please put micromamba on PATH"
  say "fetching $micromamba_url"
  if have curl; then
    curl -fsSL -o "$micromamba.partial" "$micromamba_url"
  elif have wget; then
    wget -q -O "$micromamba.partial" "$micromamba_url"
  else
    die "fetching micromamba needs curl or wget"
  fi
  sha256sum --check --status <<<"$micromamba_sha256  $micromamba.partial" ||
    die "the fetched micromamba does not have the checksum $micromamba_sha256"
  chmod +x "$micromamba.partial"
  mv "$micromamba.partial" "$micromamba"
}

from_conda_forge() {
  local directory=$1 verb=create
  [[ -d $directory/conda-meta ]] && verb=install
  find_micromamba
  MAMBA_ROOT_PREFIX=$deps/mamba "$micromamba" "$verb" --yes --quiet --prefix "$directory" \
    --override-channels --channel conda-forge "${@:2}"
}

from_PyPI() { "$1/bin/python" -m pip install --quiet --root-user-action=ignore "${@:2}"; }

# Unpacked for PYTHONPATH, and so apart from conda-forge's builds of the same packages.
from_PyPI_wheels() { from_PyPI "$deps/python" --no-deps --upgrade --target "$@"; }

# Unpacked, not installed. If the system has no package lists, it fetches its own.
from_apt() (
  scratch=$(mktemp -d) && trap 'rm -rf "$scratch"' EXIT && cd "$scratch" && mkdir lists || exit
  own=(-qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o APT::Sandbox::User=)
  apt-get download "${@:2}" &>/dev/null ||
    { apt-get "${own[@]}" update && apt-get "${own[@]}" download "${@:2}"; } || exit
  mkdir -p "$1"
  for package in *.deb; do dpkg -x "$package" "$1" || exit; done
)

# ensure REGISTRY DIRECTORY PACKAGE...: installs those that are not in the directory's record.
ensure() {
  local registry=$1 directory=$2 record=$2/installed.txt package missing=()
  for package in "${@:3}"; do
    grep -qsxF -- "$package" "$record" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "installing from $registry into $directory: ${missing[*]}"
  "from_${registry/-/_}" "$directory" "${@:3}" || return
  printf '%s\n' "${@:3}" >>"$record"
}

# The newest toolkit that the driver and every GPU can run, up to the one matmill is tuned with.
# CUDA 13 dropped the GPUs before compute capability 7.5.
toolkit_for_driver() {
  local driver newest=13.0
  driver=$(nvidia-smi 2>/dev/null | sed -nE 's/.*CUDA[A-Z ]* Version: *([0-9]+\.[0-9]+).*/\1/p') ||
    return 0
  [[ -n $driver ]] || return 0
  if ! at_least 12.0 echo "$driver"; then
    say "the NVIDIA driver only runs CUDA $driver; update it to use the GPU"
    return
  fi
  at_least 7.5 sort -V <(nvidia-smi --query-gpu=compute_cap --format=csv,noheader) || newest=12.9
  printf '%s\n' "$driver" "$newest" | sort -V | sed -n 1p
}

# Sets nvcc (empty for a build without CUDA), cc and cxx, and adds what is missing to `packages`.
choose_compilers() {
  local toolkit=${CUDA:-}
  nvcc=$(PATH=$PATH:/usr/local/cuda/bin command -v nvcc) || true
  at_least 12.0 sed -n 's/.*release//p' <("$nvcc" --version 2>/dev/null) || nvcc=
  [[ -n $nvcc$toolkit ]] || toolkit=$(toolkit_for_driver)
  if [[ -n $toolkit ]]; then
    packages+=("cuda-version>=${toolkit%%.*},<=$toolkit" cuda-nvcc cuda-cudart-static libcublas-dev)
    nvcc=$prefix/bin/nvcc
  fi
  [[ -z $nvcc ]] || packages+=("$cutlass")

  cc=$(command -v "${CC:-gcc}") || true
  cxx=$(command -v "${CXX:-g++}") || true
  # conda-forge's nvcc brings its own host compiler. Another nvcc may refuse the system's.
  if [[ -n $toolkit || -z $cc ]] || ! at_least 12.0 "$cxx" --version ||
    { [[ -n $nvcc ]] && ! "$nvcc" -ccbin "$cxx" -std=c++20 -E -x cu /dev/null &>/dev/null; }; then
    packages+=("${compiler[@]}")
    cc=$prefix/bin/gcc
    cxx=$prefix/bin/g++
  fi
}

write_toolchain() {
  local ccache
  ccache=$(PATH=$prefix/bin:$PATH command -v ccache)
  {
    echo "# Written by scripts/setup.sh."
    echo "set(CMAKE_PREFIX_PATH \"$prefix\" CACHE STRING \"\")"
    echo "set(MATMILL_PYTHON \"$deps/python/bin/python\" CACHE FILEPATH \"\")"
    echo "set(CMAKE_C_COMPILER \"$cc\")"
    echo "set(CMAKE_CXX_COMPILER \"$cxx\")"
    echo "set(CMAKE_CXX_COMPILER_LAUNCHER \"$ccache\" CACHE STRING \"\")"
    if [[ -n $nvcc ]]; then
      echo "set(CMAKE_CUDA_COMPILER \"$nvcc\")"
      echo "set(CMAKE_CUDA_HOST_COMPILER \"$cxx\")"
      echo "set(CMAKE_CUDA_COMPILER_LAUNCHER \"$ccache\" CACHE STRING \"\")"
    else
      echo "set(MATMILL_CUDA OFF CACHE BOOL \"\")"
    fi
  } >"$deps/toolchain.new"
  # An unchanged file keeps its date, so that CMake need not run again.
  cmp -s "$deps"/toolchain.{new,cmake} || cp "$deps"/toolchain.{new,cmake}
  rm "$deps/toolchain.new"
}

install_programs() {
  { have apt-get && ensure apt "$programs/netlib" "${netlib[@]}"; } ||
    say "apt-get cannot supply netlib's testers, so their tests will be skipped"
  { have apt-get && ensure apt "$programs/plink" plink1.9; } ||
    say "apt-get cannot supply PLINK, so the tests against it will be skipped"
  ensure PyPI-wheels "$programs/wheels" "$numpy_wheel"
  ensure conda-forge "$deps/onednn" "$onednn"
  [[ $goal == all ]] || return 0
  ensure PyPI-wheels "$programs/wheels" "$numpy_wheel" "$scipy_wheel"
  ensure conda-forge "$programs/r" "$r"
  ensure conda-forge "$programs/octave" "$octave"
  ensure conda-forge "$deps/frameworks" "${frameworks[@]}"
  ensure PyPI "$deps/frameworks" "${testing[@]}"
}

install_publishers() {
  local version
  ensure PyPI "$deps/python" "${publishing[@]}"
  for version in "${older_pythons[@]}"; do
    ensure conda-forge "$deps/python-$version" "python=$version" pip
    ensure PyPI "$deps/python-$version" "${bindings[@]}"
  done
}

[[ $goal =~ ^(build|test|lint|all|mpi|cuda12|docs|publish)$ ]] ||
  die "usage: $0 build|test|lint|all|mpi|cuda12|docs|publish"
# Two goals may be made at once.
mkdir -p "$deps"
exec {lock}<"$deps"
flock "$lock"
mkdir -p "$deps"

packages=("${libraries[@]}" "${formats[@]}" "$dlpack" "$patchelf")
at_least 3.25 cmake --version || packages+=(cmake)
have ninja || packages+=(ninja)
have ccache || packages+=(ccache)
choose_compilers
[[ $goal == build ]] || packages+=("$gtest")

ensure conda-forge "$prefix" "${packages[@]}"
[[ $goal == build ]] || ensure conda-forge "$deps/python" "${python[@]}"
[[ $goal == build ]] ||
  ensure PyPI "$deps/python" "${bindings[@]}" "${testing[@]}" "${writers[@]}" "$plotting"
[[ $goal != lint ]] || ensure PyPI "$deps/python" "${linters[@]}"
[[ $goal != mpi ]] || ensure conda-forge "$deps/mpi" "${mpi[@]}"
[[ $goal != cuda12 ]] || ensure conda-forge "$deps/cuda12" "${cuda12[@]}"
[[ $goal != docs ]] || ensure PyPI "$deps/python" "${site[@]}"
[[ $goal != docs ]] || ensure conda-forge "$deps/doxygen" "$doxygen"
[[ $goal != publish ]] || install_publishers
[[ $goal == build ]] || install_programs
write_toolchain
