"""Times nearest neighbours on the CPU, beside NumPy's usual expansion of the square.

    PYTHONPATH=build/python python bench/distances.py

The two take turns, and each time is the best of some rounds. An error is the largest of the first
queries' distances, relative to those that SciPy sums from differences in f64.
"""

import argparse
import importlib
import time
from typing import Any

import numpy as np

import matmill

# Data, K, queries, corpus, length.
JOBS = [
    ("normal", 10, 1, 200_000, 768),
    ("normal", 10, 100, 200_000, 768),
    ("normal", 10, 2000, 100_000, 128),
    ("normal", 1, 200_000, 1024, 128),
    ("plus 10,000", 10, 2000, 100_000, 128),
    ("100 tight clusters", 10, 2000, 100_000, 128),
    ("2 tight clusters", 10, 2000, 100_000, 128),
]
CHUNK_ENTRIES = 2**24
CHECKED = 20


def drawn(data: str, rows: int, length: int) -> Any:
    random = np.random.default_rng(1)
    points = random.standard_normal((rows, length), np.float32)
    if data.endswith("clusters"):
        centres = 100 * random.standard_normal((int(data.split()[0]), length), np.float32)
        points += centres[random.integers(len(centres), size=rows)]
    return points + np.float32(1e4 if data.startswith("plus") else 0)


def with_matmill(queries: Any, corpus: Any, k: int) -> Any:
    return matmill.matmul(queries, corpus.T, metric="euclidean", top_k=k, device="cpu")[0]


def with_numpy(queries: Any, corpus: Any, k: int) -> Any:
    lengths, parts = np.einsum("ij,ij->i", corpus, corpus), []
    for some in np.array_split(queries, -(-len(queries) * len(corpus) // CHUNK_ENTRIES)):
        squares = (-2 * some) @ corpus.T
        squares += lengths
        if k == 1:
            best = squares.min(1, keepdims=True)
        else:
            squares.partition(k)
            best = np.sort(squares[:, :k])
        parts.append(best + np.einsum("ij,ij->i", some, some)[:, None])
    return np.sqrt(np.maximum(np.concatenate(parts), 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="of the queries and the corpus")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    cdist = importlib.import_module("scipy.spatial.distance").cdist
    print("| data | nearest of queries x corpus x length | seconds | NumPy's | error | NumPy's |")
    for data, k, *sizes, length in JOBS:
        m, n = (max(round(size * arguments.scale), 1) for size in sizes)
        queries, corpus = np.split(drawn(data, m + n, length), [m])
        exact = np.sort(cdist(queries[:CHECKED], corpus))[:, :k]
        seconds, errors = [np.inf, np.inf], [0.0, 0.0]
        for _ in range(arguments.rounds):
            for side, search in enumerate((with_matmill, with_numpy)):
                time.sleep(0.2 * arguments.scale)  # The other's threads stop spinning.
                start = time.perf_counter()
                found = search(queries, corpus, k)
                seconds[side] = min(seconds[side], time.perf_counter() - start)
                errors[side] = abs(found[:CHECKED] / exact - 1).max()
        cells = [f"{x:.2f}" for x in seconds] + [f"{x:.0e}" for x in errors]
        print(f"| {data} | {k} of {m:,} x {n:,} x {length} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
