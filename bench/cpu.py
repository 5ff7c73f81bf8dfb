"""Times the CPU device beside NumPy or PyTorch, on arrays in RAM, with one thread and with two.

    PYTHONPATH=build/python python bench/cpu.py

Each figure is matmill's time over the other's. The two take turns, and each has its best round.
The jobs in bf16 and i8 need PyTorch.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import matmill

Call = Callable[[], Any]


def standardised(genotypes: Any) -> Any:
    z = genotypes.astype(np.float32)
    z -= z.mean(axis=0)
    z /= z.std(axis=0)
    return z @ z.T


def nearest(corpus: Any, query: Any) -> Any:
    cosines = corpus @ query / (np.linalg.norm(corpus, axis=1) * np.linalg.norm(query))
    best = np.argpartition(-cosines, 10)[:10]
    return np.sort(cosines[best])[::-1]


def jobs() -> Iterator[tuple[str, Call, Call]]:
    random = np.random.default_rng(1)

    def product(name: str, a: Any, b: Any) -> tuple[str, Call, Call]:
        return name, lambda: matmill.matmul(a, b, device="cpu"), lambda: a @ b

    yield product("f32 2048^3", *random.standard_normal((2, 2048, 2048), np.float32))
    yield product("f64 2048^3", *random.standard_normal((2, 2048, 2048)))
    x = random.standard_normal((8192, 8192), np.float32)
    yield product("f32 8192 x 8192, times a vector", x, x[0].copy())
    x = random.standard_normal((200_000, 200), np.float32)
    yield (
        "X^T X of f32 200,000 x 200",
        lambda: matmill.gram(x, transpose_a=True, device="cpu"),
        lambda: x.T @ x,
    )
    rows = random.standard_normal((5000, 1000))
    yield (
        "correlation of f64 5000 x 1000",
        lambda: matmill.gram(rows, normalize="correlation", device="cpu"),
        lambda: np.corrcoef(rows),
    )
    calls = random.integers(0, 3, (1500, 30_000), np.int8)
    yield (
        "standardised genotypes, i8 1500 x 30,000",
        lambda: matmill.gram(calls, standardize_features=True, device="cpu"),
        lambda: standardised(calls),
    )
    x = random.standard_normal((200_000, 128), np.float32)
    yield (
        "cosine top 10 of one query, f32 200,000 x 128",
        lambda: matmill.matmul(x[7], x.T, normalize="cosine", top_k=10, device="cpu")[0],
        lambda: nearest(x, x[7]),
    )
    if importlib.util.find_spec("torch") is None:
        return
    torch = importlib.import_module("torch")
    yield product("bf16 2048^3, beside PyTorch", *torch.randn(2, 2048, 2048).bfloat16())
    a, b = torch.randint(-128, 128, (2, 2048, 2048), dtype=torch.int8)
    yield (
        "i8 2048^3, beside PyTorch",
        lambda: matmill.matmul(a, b, device="cpu"),
        lambda: torch._int_mm(a, b),
    )


def seconds(call: Call) -> float:
    time.sleep(0.2)  # For the other side's threads to stop spinning.
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure(only: str, rounds: int) -> None:
    for name, ours, theirs in jobs():
        if only not in name:
            continue
        expected = theirs()
        share = 1e-2 if name.startswith("bf16") else 1e-4
        assert abs(ours() - expected).max() <= share * abs(expected).max(), name
        mine, numpys = np.min([(seconds(ours), seconds(theirs)) for _ in range(rounds)], axis=0)
        threads = len(os.sched_getaffinity(0))
        figures = f"{1e3 * mine:.1f} | {1e3 * numpys:.1f} | {mine / numpys:.2f}"
        print(f"| {name} | {threads} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("only", nargs="?", default="", help="the jobs whose names have this")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--here", action="store_true", help="on this process's CPUs, as they are")
    arguments = parser.parse_args()
    if arguments.here:
        return measure(arguments.only, arguments.rounds)
    print("| job | threads | matmill, ms | the other, ms | ratio |")
    print("| --- |" + " ---: |" * 4, flush=True)
    cpus = sorted(os.sched_getaffinity(0))
    for threads in 1, 2:
        os.sched_setaffinity(0, cpus[:threads])
        subprocess.run([sys.executable, *sys.argv, "--here"], check=True)


if __name__ == "__main__":
    main()
