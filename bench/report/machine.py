"""The machine that measures: where its programs are, and what it says of itself."""

import json
import os
import subprocess
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

from . import ROOT, ReportError
from .results import Row

# How the places are written in a recorded command, whatever they were.
USUAL_PLACES = {"bin": "build/bin", "lib": "build/lib", "python": "python", "scratch": "DIR"}


def first_line(*words: str | Path) -> str:
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    if done.returncode != 0 or not done.stdout:
        reason = (done.stderr or done.stdout).strip()
        raise ReportError(f"`{' '.join(map(str, words))}` failed: {reason}")
    return done.stdout.splitlines()[0]


def checked_out_commit() -> str:
    try:
        return first_line("git", "describe", "--always", "--dirty", "--exclude=*")
    except (OSError, ReportError) as error:
        raise ReportError(f"git cannot name the commit, so pass --commit: {error}") from error


@dataclass(frozen=True)
class Machine:
    bin: Path
    python: str
    scratch: Path
    commit: str

    def places(self, scratch: str) -> dict[str, str]:
        lib = self.bin.parent / "lib"
        return {"bin": str(self.bin), "lib": str(lib), "python": self.python, "scratch": scratch}

    def environment(self) -> dict[str, str]:
        paths = [str(self.bin.parent / "python"), os.environ.get("PYTHONPATH")]
        return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

    @cached_property
    def description(self) -> Row:
        """Refuses a machine with no GPU, where `matmill bench` would time the CPU instead."""
        matmill = self.bin / "matmill"
        gpu = json.loads(first_line(matmill, "info", "--json"))
        if gpu["unusable"]:
            raise ReportError(f"measuring needs a GPU, but {gpu['unusable']}")
        query = ("--query-gpu=driver_version,power.limit", "--format=csv,noheader")
        driver, power_limit = first_line("nvidia-smi", *query).split(", ")
        return {
            "gpu": gpu["name"],
            "power_limit": power_limit,
            "cores": len(os.sched_getaffinity(0)),
            "driver": driver,
            **json.loads(first_line(matmill, "bench", "--versions")),
        }

    @cached_property
    def pytorch(self) -> str:
        program = "import importlib.metadata; print(importlib.metadata.version('torch'))"
        return first_line(self.python, "-c", program)

    def setting(self, pytorch: bool) -> Row:
        setting = {"date": date.today().isoformat(), "commit": self.commit, **self.description}
        return setting | {"pytorch": self.pytorch} if pytorch else setting
