"""Runs programs under the drop-in, and reads from its log who served their calls."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BINARY = Path(os.environ.get("MATMILL_BIN", ROOT / "build/bin/matmill")).resolve()
HELPERS = Path(os.environ.get("MATMILL_TEST_HELPERS", BINARY.parents[1] / "tests/drop_in/blas"))
DROP_IN = BINARY.parents[1] / "lib/libmatmill_blas.so"
SUMMARY = re.compile(r"matmill: BLAS calls: (\d+) on the GPU, (\d+) on .* (\d+) to the")


class Runner:
    """Calling it gives the finished process, with `served` from its last summary."""

    def __init__(self, device, launcher, **environment):
        self.device = device
        self.launcher = launcher
        self.environment = {**os.environ, "MATMILL_LOG": "1", "MATMILL_BLAS": "auto", **environment}
        if device != "gpu":
            self.environment["CUDA_VISIBLE_DEVICES"] = ""
        if runtime := os.environ.get("MATMILL_TEST_PRELOAD"):
            self.environment["LD_PRELOAD"] = f"{environment.get('LD_PRELOAD', '')}:{runtime}"
            self.environment["ASAN_OPTIONS"] = "verify_asan_link_order=0:detect_leaks=0"

    def __call__(self, *words, status=0, input=None, **environment):
        done = subprocess.run(
            [*self.launcher, *words],
            env={**self.environment, **environment},
            input=input,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
        counts = [(0, 0, 0), *SUMMARY.findall(done.stderr)][-1]
        done.served = dict(zip(("gpu", "cpu", "program"), map(int, counts), strict=True))
        return done

    def scenario(self, *words, **options):
        return self(
            sys.executable, "-B", Path(__file__).with_name("scenarios.py"), *words, **options
        )

    def check_all_served(self, done, least=1):
        others = {key: count for key, count in done.served.items() if key != self.device}
        assert done.served[self.device] >= least and not any(others.values()), done.stderr[-3000:]


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """With no GPU in sight."""
    return Runner("cpu", [BINARY, "run", "--"])


@pytest.fixture(scope="session", params=["cpu", "gpu"])
def forced(request):
    """With every call through matmill, on each device."""
    if request.param == "gpu":
        info = subprocess.check_output([BINARY, "info", "--json"], text=True)
        if unusable := json.loads(info.splitlines()[0])["unusable"]:
            pytest.skip(unusable)
    return Runner(request.param, [BINARY, "run", "--"], MATMILL_BLAS="always")


@pytest.fixture
def posing(tmp_path):
    """With the CPU device posing as a GPU."""
    shutil.copy(HELPERS / "libfalse_device.so", tmp_path / "libmatmill.so.0")
    return Runner("cpu", [], LD_PRELOAD=shutil.copy(DROP_IN, tmp_path))
