"""Times matmill.matmul beside torch.mm on each workload, or on f32 shapes that are hard to emulate.

    PYTHONPATH=build/python python bench/workloads.py [--shapes | --others]

The operands are row-major and already on the device. The two sides take turns, and each figure is
the median of their rounds, after one to warm up. The error is the worst on 64 rows, in units of
u |A| |B|; for f32 alone, since the reference is f64.
"""

import argparse
import math
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from other_pairs import other_pairs
from python import Row, compare, seconds_per_call, show

import matmill

OPERANDS = Path(__file__).parents[1] / "build/bin/matmill-operands"

# Batch, m, n and k.
SHAPES = [
    (1, 32, 16384, 4096),
    (1, 64, 8192, 8192),
    (1, 128, 8192, 8192),
    (1, 256, 8192, 8192),
    (1, 256, 256, 262144),
    (1, 512, 512, 65536),
    (1, 768, 768, 8192),
    (1, 16384, 16384, 64),
    (96, 1024, 1024, 64),
    (96, 1024, 64, 1024),
    (512, 256, 256, 256),
]


def worst_error(a: Any, b: Any, c: Any) -> float:
    """Entries that are not finite do not count, and neither does underflow."""
    rows = torch.linspace(0, a.shape[-2] - 1, 64, device=a.device).long()
    a, b, c = a[..., rows, :].double(), b.double(), c[..., rows, :].double()
    exact = a @ b
    errors = (c - exact).abs() / (a.abs() @ b.abs() + torch.finfo(torch.float32).tiny)
    return float(torch.where(exact.isfinite(), errors, 0).max()) * 2.0**24


def time_product(a: Any, b: Any, rounds: int, block: float) -> Row:
    """Each side has blocks of about so many of PyTorch's seconds."""
    device = a.device.type

    def ours() -> Any:
        return matmill.matmul(a, b)

    def theirs() -> Any:
        return a @ b

    row: Row = {"error": worst_error(a, b, ours()) if a.dtype == torch.float32 else None}
    once = min(seconds_per_call(theirs, 1, device) for _ in range(2))
    return row | compare(ours, theirs, rounds, math.ceil(block / once), device)


def on_workloads(arguments: argparse.Namespace) -> Iterator[tuple[str, Any, Any]]:
    def run(*words: str) -> bytes:
        return subprocess.run(
            [arguments.operands, *words], stdout=subprocess.PIPE, check=True
        ).stdout

    for name in arguments.data or run().decode().split():
        # The factor whose quarter this is has the side of the others.
        side = arguments.size // 2 if name == "cholesky-update" else arguments.size
        values = np.frombuffer(run(name, *[str(side)] * 3)).reshape(2, side, side)
        pair = torch.tensor(values, device=arguments.device)
        for dtype in arguments.types:
            a, b = pair.to(getattr(torch, dtype))
            yield name, a, b


def on_others(arguments: argparse.Namespace) -> Iterator[tuple[str, Any, Any]]:
    for name, make in other_pairs(arguments.size, arguments.device).items():
        pair = make()
        for dtype in arguments.types:
            a, b = (x.to(getattr(torch, dtype)).contiguous() for x in pair)
            yield name, a, b


def on_shapes(arguments: argparse.Namespace) -> Iterator[tuple[str, Any, Any]]:
    torch.manual_seed(1)
    for batch, *sizes in SHAPES:
        m, n, k = (max(1, size * arguments.size // 8192) for size in sizes)
        a, b = (torch.randn(batch, *shape, device=arguments.device) for shape in ((m, k), (k, n)))
        yield f"{batch} of {m} x {n} x {k}", a, b


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.set_defaults(cases=on_workloads)
    for flag, cases, text in (
        ("--shapes", on_shapes, "time the shapes, on normal data"),
        ("--others", on_others, "time other pairs of the workloads' sort"),
    ):
        parser.add_argument(flag, dest="cases", action="store_const", const=cases, help=text)
    parser.add_argument(
        "--data", nargs="+", help="these workloads or families (default: all workloads)"
    )
    parser.add_argument(
        "--types", nargs="+", choices=["float32", "float64"], default=["float32", "float64"]
    )
    parser.add_argument("--size", type=int, default=8192, help="the side; it scales the shapes too")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--block", type=float, default=0.1, help="the seconds of a round")
    parser.add_argument("--operands", default=OPERANDS, help="the program that makes them")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()
    ratios: dict[str, list[float]] = {}
    for name, a, b in arguments.cases(arguments):
        dtype = str(a.dtype).removeprefix("torch.")
        row: Row = {"data": name, "type": dtype}
        row |= time_product(a, b, arguments.rounds, arguments.block)
        ratios.setdefault(dtype, []).append(row["ratio"])
        error = "" if row["error"] is None else f" (error {row['error']:.1f})"
        show(row, f"{dtype} {name}: {1e3 * row['seconds']:.3f} ms{error}", arguments.json)
    for dtype, values in ratios.items():
        mean = statistics.geometric_mean(values)
        text = f"{dtype}: geometric mean {mean:.2f}, worst {min(values):.2f}"
        print(text, file=sys.stderr if arguments.json else sys.stdout)


if __name__ == "__main__":
    main()
