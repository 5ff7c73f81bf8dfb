"""Runs a section's commands, and keeps what they print without reading it.

A section's raw output is NAME.I.out and NAME.I.err for its command I, and NAME.json, which has the
setting and each command that has ended.
"""

import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

from . import ROOT
from .machine import USUAL_PLACES, Machine
from .results import Row
from .sections import SECTIONS


def record_path(raw: Path, name: str) -> Path:
    return raw / f"{name}.json"


def output_path(raw: Path, name: str, index: int, stream: str) -> Path:
    return raw / f"{name}.{index}.{stream}"


def run(name: str, machine: Machine, raw: Path) -> None:
    """Stops at the first command that fails."""
    section = SECTIONS[name]
    record: Row = {"setting": machine.setting(section.pytorch), "ended": []}
    record_path(raw, name).write_text(json.dumps(record))
    seed = random.getrandbits(32)
    with tempfile.TemporaryDirectory(prefix="matmill-report-", dir=machine.scratch) as scratch:
        for index, command in enumerate(section.commands):
            words = command.line.split()
            start = time.perf_counter()
            with (
                output_path(raw, name, index, "out").open("w") as out,
                output_path(raw, name, index, "err").open("w") as err,
            ):
                status = subprocess.call(
                    [word.format(**machine.places(scratch), seed=seed) for word in words],
                    cwd=ROOT,
                    env=machine.environment(),
                    stdout=out,
                    stderr=err,
                )
            seconds = time.perf_counter() - start
            line = " ".join(words).format(**USUAL_PLACES, seed=seed)
            record["ended"].append({"command": line, "status": status, "seconds": seconds})
            record_path(raw, name).write_text(json.dumps(record))
            if status != 0:
                return
