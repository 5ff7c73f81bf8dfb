"""The command's own fixtures, and the same command under Open MPI's launcher."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

TESTS = Path(__file__).parents[2]
sys.path.insert(0, str(TESTS))

from cli.conftest import BINARY, Matmill, device, matmill  # noqa: E402, F401

MPIRUN = os.environ.get("MATMILL_MPIRUN", TESTS / "support/mpirun.sh")


class Ranks(Matmill):
    """`before` is shell code that each rank runs first, with its number in $RANK."""

    def __init__(self, count, before=":"):
        self.count = count
        self.before = before

    def command(self, arguments):
        script = f'RANK=$OMPI_COMM_WORLD_RANK; {self.before}; exec "$@"'
        shell = ["sh", "-c", script, "sh"]
        return [MPIRUN, "--quiet", "-n", str(self.count), *shell, *super().command(arguments)]

    def __call__(self, arguments, status=0, **options):
        return super().__call__(arguments, status, timeout=300, stdin=subprocess.DEVNULL, **options)


@pytest.fixture
def ranks(matmill):  # noqa: F811
    if not (BINARY.parents[1] / "lib/libmatmill_launch.so").exists():
        pytest.skip("the command was built without MPI")
    return Ranks


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """The CPU's bits depend on the number of threads."""
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture
def operands(matmill):  # noqa: F811
    """A and B, in a.npy and b.npy."""
    random = np.random.default_rng(1)
    a = random.standard_normal((500, 300), np.float32)
    b = random.standard_normal((300, 410), np.float32)
    np.save("a.npy", a)
    np.save("b.npy", b)
    return a, b


@pytest.fixture
def budget(device):  # noqa: F811
    """One that cuts the operands above into dozens of blocks."""
    return "--host-memory 160kB" if device == "cpu" else "--gpu-memory 160kB"
