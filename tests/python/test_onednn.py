"""i8 and bf16 on the CPU's own instructions. CTest names the library in MATMILL_ONEDNN."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matmill

RANDOM = np.random.default_rng(1)


def on_onednn(dtype):
    square = np.ones((256, 256), dtype)
    if matmill.matmul(square, square, device="cpu", dry_run=True)["kernel"] != "onednn":
        pytest.skip(f"it needs oneDNN, and a CPU with instructions for {square.dtype}")
    return dtype


@pytest.fixture
def i8():
    return on_onednn(np.int8)


@pytest.fixture
def bf16():
    return on_onednn(pytest.importorskip("ml_dtypes").bfloat16)


def exact(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(
    "shape", [(70, 33, 32_768), (9, 50, 140_001), (1, 900, 5000), (700, 1, 3001)]
)
def test_extreme_integers_stay_exact(i8, shape, orders):
    m, n, k = shape
    a = RANDOM.choice([-128, 127], (m, 1)) * np.ones(k, int) - (RANDOM.random((m, k)) < 0.3)
    b = RANDOM.choice([-128, 127], n) * np.ones((k, 1), int) - (RANDOM.random((k, n)) < 0.3)
    a, b = (
        np.asarray(x.clip(-128), i8, order=order) for x, order in zip((a, b), orders, strict=True)
    )
    assert_array_equal(matmill.matmul(a, b, device="cpu"), exact(a, b))


@pytest.mark.parametrize("budget", [None, "2MB"])
def test_gram_matrices_and_scalars(i8, budget):
    a = RANDOM.integers(-128, 128, (1101, 703), i8)
    options = {"device": "cpu", "host_memory": budget}
    assert_array_equal(matmill.gram(a, **options), exact(a, a.T))
    assert_array_equal(matmill.matmul(a[:9], a.T, alpha=-3, **options), -3 * exact(a[:9], a.T))


@pytest.mark.parametrize(("of_a", "of_b"), [(0, 0), (-130, 100), (-70, -70), (-63, -63)])
@pytest.mark.parametrize("order", "CF")
def test_bf16_keeps_subnormal_entries_and_sums(bf16, of_a, of_b, order):
    a = np.asarray(RANDOM.integers(-3, 4, (301, 200)) * 2.0**of_a, bf16, order=order)
    b = (RANDOM.integers(-3, 4, (200, 403)) * 2.0**of_b).astype(bf16)
    assert_array_equal(matmill.matmul(a, b, out_dtype="f32", device="cpu"), exact(a, b))
    found = matmill.matmul(a, b, device="cpu")
    assert_array_equal(found.astype(float), exact(a, b).astype(bf16).astype(float))


def in_a_process(program, **environment):
    start = "import matmill, numpy as np, os; a = np.full((600, 600), 127, np.int8)\n"
    command = [sys.executable, "-W", "ignore", "-c", start + program]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=120)


@pytest.mark.parametrize("environment", [{"ONEDNN_MAX_CPU_ISA": "AVX2"}, {"MATMILL_ONEDNN": "off"}])
def test_without_the_instructions_or_the_library_openblas_serves(environment):
    program = "print(matmill.gram(a, device='cpu', dry_run=True)['kernel'], matmill.gram(a).min())"
    assert in_a_process(program, **environment).split() == ["openblas", str(600 * 127**2)]


def test_a_forked_child_can_multiply_and_the_caller_keeps_its_cores(i8):
    program = """
cores = os.sched_getaffinity(0)
matmill.matmul(a[:200, :200], a[:200, :400], device="cpu")
matmill.matmul(a, a, device="cpu")
if os.fork() == 0:
    os._exit(int(matmill.matmul(a[:200, :200], a[:200, :400], device="cpu").min() != 200 * 127**2))
print(os.wait()[1], os.sched_getaffinity(0) == cores)
"""
    assert in_a_process(program, OMP_PROC_BIND="true").split() == ["0", "True"]
