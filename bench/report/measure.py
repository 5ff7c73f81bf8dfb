"""Brings sections into the results file, one at a time."""

import sys
import time
from pathlib import Path

from . import ReportError, results
from .machine import Machine
from .parse import parse
from .run import run


def measure(names: list[str], path: Path, raw: Path, machine: Machine | None) -> list[str]:
    """Returns the sections that failed. With no machine, it reads the raw output that is there."""
    stored = results.load(path) if path.exists() else results.Results()
    path.parent.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in names:
        start = time.perf_counter()
        try:
            if machine:
                run(name, machine, raw)
            stored[name] = parse(name, raw)
        except (ReportError, OSError, ValueError) as error:
            failed.append(name)
            seconds = time.perf_counter() - start
            print(f"{name}: failed after {seconds:.1f} s: {error}", file=sys.stderr)
            continue
        results.save(path, stored)
        seconds = time.perf_counter() - start
        print(f"{name}: {len(stored[name].rows)} rows in {seconds:.1f} s", flush=True)
    return failed
