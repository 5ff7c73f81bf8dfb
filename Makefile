# Short commands over scripts/setup.sh and the CMake presets. See docs/how-to/building.md.

WERROR ?= OFF
PREFIX ?= /usr/local
PYTHON ?= python3

SHELL := bash
tools := PATH="$(CURDIR)/.deps/conda/bin:$$PATH"
linters := .deps/python/bin
jobs := $(shell nproc)

# Sources with these endings, committed or not.
sources = find $(wildcard include src drop_in cli mpi python bench examples tests) -regextype egrep -regex '.*\.($1)'
formatted := $(call sources,h|c|hpp|cpp|cuh|cu)

# Configures preset $1, whose directory is $2: afresh if that was made with other compilers.
configure = $(tools) cmake --preset $1 --log-level=NOTICE -DMATMILL_WERROR=$(WERROR) $3 \
  $$(cmp -s .deps/toolchain.cmake $2/toolchain.used || echo --fresh) >/dev/null && \
  cp .deps/toolchain.cmake $2/toolchain.used

# The compute capabilities of this machine's GPUs, such as 90, and the options that build for them.
gpus = $(sort $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | \
  grep -xE '[0-9]+\.[0-9]' | tr -d .))
for_gpus = $(if $(gpus),$(if $(word 2,$(gpus)),,-DMATMILL_ONLY_GPU=$(gpus)),-DMATMILL_CUDA=OFF)

# pip's options to build in directory $1 with the compilers and flags of `release`, for ccache's sake.
pip_options = -Cbuild-dir=$1 $(addprefix -Ccmake.define.,$2 MATMILL_WERROR=$(WERROR) \
  MATMILL_SETUP=OFF CMAKE_TOOLCHAIN_FILE=.deps/toolchain.cmake) \
  -Ccmake.define.CMAKE_PREFIX_PATH="$(CURDIR)/.deps/conda"
pip_wheel = $(tools) $1 -m pip wheel . --quiet --no-deps --no-build-isolation --wheel-dir $2/dist \
  $(call pip_options,$2,$3)
wheel = rm -rf $1/dist && $(call pip_wheel,.deps/python/bin/python,$1,$2)

.PHONY: build demo install package wheel wheels sdist test test-all test-mpi test-wheel test-cuda12 sanitized sanitize pack report docs lint format clean
.NOTPARALLEL:

build:
	@scripts/setup.sh build
	@$(call configure,release,build,-DMATMILL_TESTS=OFF)
	@$(tools) cmake --build --preset release --target bin/matmill

# With no build yet, it builds for this machine alone, and leaves out the mark, so that the next goal
# starts afresh.
demo:
	@scripts/setup.sh build
	@cmp -s .deps/toolchain.cmake build/toolchain.used || \
	  { $(call configure,release,build,-DMATMILL_TESTS=OFF $(for_gpus)) && rm build/toolchain.used; }
	@$(tools) cmake --build --preset release --target bin/matmill
	@mkdir -p build/demo
	build/bin/matmill convert normal:6000x6000:1 build/demo/a.npy
	build/bin/matmill convert normal:6000x6000:2 build/demo/b.npy
	build/bin/matmill multiply build/demo/a.npy build/demo/b.npy -o build/demo/c.npy --host-memory 100MB --verify
	$(if $(gpus),build/bin/matmill bench 8192 8192 8192 --type f32)

install: build
	@$(tools) cmake --install build --prefix "$(PREFIX:~/%=$(HOME)/%)"

package: build
	@$(tools) cpack --config build/CPackConfig.cmake -B build/packages

wheel:
	@scripts/setup.sh test
	@$(call wheel,build-wheel)
	@ls build-wheel/dist/*.whl

# One for each Python before 3.12, whose stable ABI is the first that nanobind can use.
wheels: WERROR = ON
wheels:
	@scripts/setup.sh publish
	@rm -rf build-wheel/dist dist/*.whl
	for python in .deps/python-3.*/bin/python .deps/python/bin/python; do \
	  $(call pip_wheel,$$python,build-wheel) || exit; \
	done
	$(tools) .deps/python/bin/auditwheel repair --wheel-dir dist build-wheel/dist/*.whl
	@ls -sh dist/*.whl

sdist:
	@scripts/setup.sh publish
	.deps/python/bin/python -m build --sdist --no-isolation

# For the CPU alone, so that the kernels are not compiled again. The second is for the machine's own
# Python, whose OpenSSL and zlib are not those that the wheel carries.
test-wheel:
	@scripts/setup.sh test
	@$(call wheel,build-wheel-cpu,MATMILL_CUDA=OFF)
	tests/python/installed.sh .deps/python/bin/python build-wheel-cpu/dist/*.whl
	$(tools) tests/python/installed.sh $(PYTHON) . \
	  $(call pip_options,build-wheel-cpu/system,MATMILL_CUDA=OFF)

test-cuda12:
	@scripts/setup.sh cuda12
	@$(call configure,release,build)
	.deps/python/bin/python scripts/check_toolkit.py build .deps/cuda12

test-mpi:
	@scripts/setup.sh mpi
	@$(call configure,mpi,build-mpi)
	@$(tools) cmake --build --preset mpi
	@$(tools) ctest --preset mpi

# With no test of ScaLAPACK in the build, the machine lacks it or Open MPI.
test-all:
	@scripts/setup.sh all
	@MATMILL_TEST_ALL=1 $(MAKE) --no-print-directory test
	@grep -qF mpi.scalapack.1 build/tests/mpi/CTestTestfile.cmake || \
	  $(MAKE) --no-print-directory test-mpi
	tests/python/installed.sh $(PYTHON) "git+file://$(CURDIR)" -Ccmake.define.MATMILL_CUDA=OFF

test:
	@scripts/setup.sh test
	@$(call configure,release,build)
	@$(tools) cmake --build --preset release
	@$(tools) ctest --preset release --parallel $(jobs)

sanitized:
	@scripts/setup.sh test
	@$(call configure,sanitize,build-sanitize)
	@$(tools) cmake --build --preset sanitize

sanitize: sanitized
	@$(tools) ctest --preset sanitize --parallel $(jobs)

pack:
	@scripts/setup.sh test
	@$(call configure,release,build)
	@$(tools) cmake --build --preset release
	@$(tools) scripts/pack.sh

report:
	@scripts/setup.sh test
	.deps/python/bin/python -m bench.report render

# A link that leads nowhere is an error.
docs:
	@scripts/setup.sh docs
	.deps/doxygen/bin/doxygen scripts/site/Doxyfile
	.deps/python/bin/sphinx-build -q --fail-on-warning --fresh-env -c scripts/site docs build-docs/html

# clang-tidy reads the C++ files that this machine's build compiles. It is quicker if it parses
# templates only where they are used, but then sees false shadows; g++ finds the true ones.
lint:
	@scripts/setup.sh lint
	@$(call configure,release,build)
	$(formatted) | xargs $(linters)/clang-format --dry-run --Werror
	$(linters)/ruff format --check --quiet
	$(linters)/ruff check --quiet
	$(linters)/mypy
	$(call sources,cpp) | while read -r file; do \
	  if grep -qF "/$$file\"" build/compile_commands.json; then echo "$$file"; fi; \
	done | xargs -n 1 -P $(jobs) $(linters)/clang-tidy -p build --quiet \
	  --extra-arg=-fdelayed-template-parsing --extra-arg=-Wno-delayed-template-parsing-in-cxx20 --extra-arg=-Wno-shadow

format:
	@scripts/setup.sh lint
	$(formatted) | xargs $(linters)/clang-format -i
	$(linters)/ruff check --quiet --select I --fix
	$(linters)/ruff format --quiet

clean:
	rm -rf build build-docs build-mpi build-sanitize build-wheel build-wheel-cpu dist
