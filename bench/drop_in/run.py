#!/usr/bin/env python3
"""Times the drop-in BLAS: large calls against NVBLAS, and small ones against OpenBLAS alone."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


@dataclass
class Timer:
    program: Path
    openblas: str

    def __call__(
        self, letter: str, size: int, calls: int, **environment: str
    ) -> tuple[list[float], float]:
        """The times that time_gemm.c prints, and the error."""
        words = [str(self.program), self.openblas, letter, str(size), str(calls)]
        output = subprocess.check_output(words, env={**os.environ, **environment}, text=True)
        *seconds, error = map(float, output.splitlines()[-1].split())
        if not error < (1e-4 if letter == "s" else 1e-12):
            raise SystemExit(f"{letter}gemm_ with {environment} has an error of {error}")
        return seconds, error


def show(options: argparse.Namespace, text: str, **row: object) -> None:
    print(json.dumps(row) if options.json else text, flush=True)


def small(timer: Timer, letter: str, options: argparse.Namespace) -> None:
    seconds, _ = timer(letter, 64, 0, LD_PRELOAD=options.drop_in, OMP_NUM_THREADS="1")
    through, alone = median(seconds[::2]), median(seconds[1::2])
    text = (
        f"{letter}gemm_ 64: {1e6 * through:.3f} us through the drop-in, "
        f"{1e6 * alone:.3f} us alone, {through / alone - 1:+.2%}"
    )
    row = {"routine": f"{letter}gemm_", "size": 64, "library": "matmill"}
    show(options, text, **row, seconds=through, openblas_seconds=alone)


def large(timer: Timer, letter: str, options: argparse.Namespace) -> None:
    def measure(library: str, **environment: str) -> float:
        (first, *later), error = timer(letter, options.size, options.calls + 1, **environment)
        text = (
            f"{letter}gemm_ {options.size}: {library:<18} {median(later):.3f} s, "
            f"first call {first:.3f} s, error {error:.1e}"
        )
        row = {"routine": f"{letter}gemm_", "size": options.size, "library": library}
        show(options, text, **row, seconds=median(later), first_seconds=first, error=error)
        return median(later)

    ours = measure("matmill", LD_PRELOAD=options.drop_in)
    if not Path(options.nvblas).exists():
        print(f"{options.nvblas} is missing, so there is no ratio", file=sys.stderr)
        return
    config = timer.program.with_name("nvblas.conf")
    times = []
    for tile in options.tiles:
        config.write_text(
            f"NVBLAS_LOGFILE {config.with_suffix('.log')}\nNVBLAS_CPU_BLAS_LIB {timer.openblas}\n"
            f"NVBLAS_GPU_LIST 0\nNVBLAS_TILE_DIM {tile}\nNVBLAS_AUTOPIN_MEM_ENABLED\n"
        )
        label = f"NVBLAS, tile {tile}"
        times.append(measure(label, LD_PRELOAD=options.nvblas, NVBLAS_CONFIG_FILE=str(config)))
    if not options.json:
        print(f"{letter}gemm_ {options.size}: {min(times) / ours:.2f} times NVBLAS's best rate")


def main() -> None:
    bundled = ROOT / ".deps/conda/lib/libopenblas.so.0"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=16384, help="0 leaves the large calls out")
    parser.add_argument("--calls", type=int, default=3, help="timed calls after the first")
    parser.add_argument("--types", nargs="+", choices="sd", default="sd")
    parser.add_argument("--tiles", type=int, nargs="+", default=[2048, 4096, 8192])
    parser.add_argument("--drop-in", default=str(ROOT / "build/lib/libmatmill_blas.so"))
    parser.add_argument("--nvblas", default="/usr/local/cuda/lib64/libnvblas.so")
    parser.add_argument("--openblas", default=str(bundled) if bundled.exists() else bundled.name)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    options = parser.parse_args()
    if not Path(options.drop_in).exists():
        parser.error(f"{options.drop_in} is missing; run make")

    with tempfile.TemporaryDirectory() as directory:
        timer = Timer(Path(directory, "time_gemm"), options.openblas)
        source = HERE / "time_gemm.c"
        subprocess.check_call(
            ["gcc", "-O2", "-fopenmp", source, "-o", timer.program, "-lm", "-ldl"]
        )
        for letter in options.types:
            small(timer, letter, options)
            if options.size > 0:
                large(timer, letter, options)


if __name__ == "__main__":
    main()
