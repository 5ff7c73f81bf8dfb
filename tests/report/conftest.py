"""Runs the report's command among programs that stand in for a GPU machine's."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REAL_BIN = Path(os.environ.get("MATMILL_BIN", ROOT / "build/bin/matmill")).resolve().parent
STAND_IN = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("stand_in.py"))])

sys.path.insert(0, str(ROOT))


class Report:
    def __init__(self, directory):
        self.directory = directory
        self.results = directory / "results.json"
        self.bin = directory / "a build/bin"
        self.bin.mkdir(parents=True)
        for name in ("matmill", "matmill-streaming", "nvidia-smi", "python"):
            self.install(name, f'exec {STAND_IN} {name} "$@"')

    def install(self, name, text):
        (self.bin / name).write_text(f"#!/bin/bash\n{text}\n")
        (self.bin / name).chmod(0o755)

    def __call__(self, *words, status=0, **variables):
        paths = {"PATH": f"{self.bin}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            [sys.executable, "-B", "-m", "bench.report", *words, "--results", self.results],
            cwd=self.directory,
            env=os.environ | paths | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def measure(self, *words, commit="abc1234", **options):
        machine = ("--bin", self.bin, "--python", self.bin / "python", "--commit", commit)
        return self("measure", *words, *machine, **options)

    def sections(self):
        return json.loads(self.results.read_text())["sections"]


@pytest.fixture
def report(tmp_path):
    return Report(tmp_path)


@pytest.fixture(scope="session")
def measured(tmp_path_factory):
    """A report with every section. Tests leave it as it is."""
    whole = Report(tmp_path_factory.mktemp("measured"))
    whole.printed = whole.measure().stdout
    return whole
