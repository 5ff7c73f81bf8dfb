"""Times one job alone and shared: on two CPU ranks, or on two ranks or devices of one GPU.

    python bench/sharing.py cpu    each rank has one core
    python bench/sharing.py gpu    everything runs on GPU 0

The set-ups take turns, and each figure is the median of their rounds. A time is the report's, which
leaves out the start of MPI; the whole command's is beside it.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
MPIRUN = str(ROOT / "tests/support/mpirun.sh")
LINE = "{set_up:20}{blocks:7}{seconds:9.2f}{speed:7.2f}{process_seconds:9.2f}{process_speed:7.2f}"


def set_ups(kind: str, job: list[str]) -> dict[str, list[str]]:
    if kind == "gpu":
        job = [*job, "--gpu-memory", "3GB", "--device"]
        return {
            "alone": [*job, "0"],
            "two listed devices": [*job, "0,0"],
            "two ranks": [MPIRUN, "-n", "2", *job, "0"],
        }
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("this needs two cores")
    first, second = (
        ["-n", "1", "taskset", "-c", str(core), *job, "--device", "cpu"] for core in cores[:2]
    )
    return {"alone": [MPIRUN, *first], "two ranks": [MPIRUN, *first, ":", *second]}


def run(command: list[str]) -> dict[str, float]:
    start = time.perf_counter()
    output = subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    report: dict[str, float] = json.loads(output)
    return report | {"whole": time.perf_counter() - start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kind", choices=["cpu", "gpu"])
    parser.add_argument("--size", type=int, help="m, n and k (default 10000, or 100000 on a GPU)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--matmill", default=str(ROOT / "build/bin/matmill"))
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()
    size = arguments.size or (100_000 if arguments.kind == "gpu" else 10_000)
    operand = f"random:{size}x{size}"
    job = [arguments.matmill, "multiply", operand, operand, "--json", "--quiet"]
    commands = set_ups(arguments.kind, job)

    reports: dict[str, list[dict[str, float]]] = {name: [] for name in commands}
    for _ in range(arguments.rounds):
        for name, command in commands.items():
            reports[name].append(run(command))

    def median(name: str, key: str) -> float:
        return statistics.median(report[key] for report in reports[name])

    if not arguments.json:
        print(f"{'set-up':20}{'blocks':>7}{'seconds':>9}{'speed':>7}{'whole':>9}{'speed':>7}")
    for name, own in reports.items():
        if not all(math.isclose(one["sum"], median("alone", "sum"), rel_tol=1e-6) for one in own):
            sys.exit(f"the sum of C differs with {name}")
        row = {
            "set_up": name,
            "size": size,
            "blocks": own[0]["blocks"],
            "seconds": median(name, "seconds"),
            "speed": median("alone", "seconds") / median(name, "seconds"),
            "process_seconds": median(name, "whole"),
            "process_speed": median("alone", "whole") / median(name, "whole"),
        }
        print(json.dumps(row) if arguments.json else LINE.format_map(row))


if __name__ == "__main__":
    main()
