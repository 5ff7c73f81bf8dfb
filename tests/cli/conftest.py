"""Fixtures that run the real program, each test in a directory of its own."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

BINARY = Path(
    os.environ.get("MATMILL_BIN", Path(__file__).parents[2] / "build/bin/matmill")
).resolve()


class Matmill:
    def command(self, arguments):
        return [BINARY, *shlex.split(arguments)]

    def __call__(self, arguments, status=0, **options):
        options.setdefault("stdout", subprocess.PIPE)
        done = subprocess.run(self.command(arguments), stderr=subprocess.PIPE, text=True, **options)
        assert done.returncode == status, done.stderr
        return done

    def json(self, arguments):
        return [json.loads(line) for line in self(f"{arguments} --json").stdout.splitlines()]

    def read(self, operand, flags=""):
        """The array that an operand stands for."""
        self(f"convert {operand} read.npy {flags}")
        return np.load("read.npy")

    def refuses(self, arguments, *parts, status=2, **options):
        """Checks for one message that holds every part, and that no file was touched."""
        before = snapshot()
        done = self(arguments, status, **options)
        [message] = done.stderr.splitlines()
        assert message.startswith("matmill: ")
        for part in parts:
            assert part in message
        assert not done.stdout
        assert snapshot() == before


def snapshot():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.fixture
def matmill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Matmill()


@pytest.fixture(scope="session", params=["cpu", "gpu"])
def device(request):
    """A value for --device."""
    if request.param == "cpu":
        return "cpu"
    first = Matmill().json("info")[0]
    if first["unusable"]:
        pytest.skip(first["unusable"])
    return "0"


@pytest.fixture
def plink():
    """Runs Debian's PLINK 1.9, which finds its BLAS beside netlib's testers."""
    programs = Path(
        os.environ.get("MATMILL_PROGRAMS", Path(__file__).parents[2] / ".deps/programs")
    )
    program = programs / "plink/usr/bin/plink1.9"
    if not program.exists():
        pytest.skip("it needs Debian's plink1.9")
    folders = {str(path.parent) for path in programs.glob("netlib/usr/lib/**/lib*.so.?")}

    def run(words):
        environment = {"LD_LIBRARY_PATH": ":".join(folders)}
        subprocess.run([program, *words.split()], check=True, capture_output=True, env=environment)

    return run
