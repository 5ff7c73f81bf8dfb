"""The package as a whole: importing it, long jobs, its command and its example."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matmill

ROOT = Path(__file__).parents[2]
# Too large to finish while a test waits.
ENDLESS = ("normal:4000x100000000", "normal:100000000x4000")


def python(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(Path(matmill.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_needs_only_numpy():
    script = """
import sys, numpy
before = set(sys.modules)
import matmill
matmill.matmul([[1.0]], "normal:1x1")
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert set(python("-c", script).split()) <= {"matmill", "numpy"}


def test_products_go_on_after_a_trim(device, whole):
    a = whole(300, 300)
    for _ in range(2):
        assert_array_equal(matmill.matmul(a, a, device=device), a @ a)
        matmill.trim()


def test_the_command_is_included():
    assert python("-m", "matmill", "--version").split()[-1] == matmill.__version__


def test_ctrl_c_ends_a_job_and_other_threads_run_meanwhile(device):
    # A job in the background starts with the signal ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            matmill.matmul(*ENDLESS, out="c.npy", device=device, host_memory="20MB")
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert not Path("c.npy").exists()


def test_an_exception_from_progress_ends_the_job():
    def give_up(fraction):
        raise TimeoutError(fraction)

    with pytest.raises(TimeoutError) as raised:
        matmill.matmul(*ENDLESS, progress=give_up, host_memory="20MB")
    assert 0 <= raised.value.args[0] < 1


def test_a_bar_is_shown_only_on_request(capfd):
    matmill.matmul("normal:90x90", "normal:90x90")
    assert capfd.readouterr() == ("", "")
    matmill.matmul("normal:90x90", "normal:90x90", progress=True)
    assert "100%" in capfd.readouterr().err


def test_each_thread_gets_its_own_result(device, whole):
    pairs = [(whole(50 * i, 200), whole(200, 300)) for i in range(1, 9)]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda pair: matmill.matmul(*pair, device=device), pairs)
    for (a, b), result in zip(pairs, results, strict=True):
        assert_array_equal(result, a @ b)


def test_the_randomized_svd_finds_the_singular_values():
    generator = np.random.default_rng(0)
    u, v = (np.linalg.qr(generator.standard_normal((rows, 40)))[0] for rows in (600, 300))
    values = 0.7 ** np.arange(40)
    np.save("a.npy", (u * values @ v.T).astype(np.float32))
    printed = python(ROOT / "examples/randomized_svd.py", "a.npy", "--rank", "5", "-o", "svd.npz")
    np.testing.assert_allclose([float(line) for line in printed.split()], values[:5], rtol=1e-4)
    with np.load("svd.npz") as svd:
        error = np.linalg.norm(np.load("a.npy") - svd["u"] * svd["s"] @ svd["vt"], 2)
    assert error == pytest.approx(values[5], rel=1e-3)


def test_the_benchmark_runs(torch_device):
    arguments = [
        "--device",
        torch_device.type,
        "--size",
        "64",
        "--small",
        "4",
        "--seconds",
        "0.001",
    ]
    assert "torch.mm" in python(ROOT / "bench/python.py", *arguments)
