"""Clusters the rows of a file with k-means, by Lloyd's algorithm.

    python k_means.py points.npy 100 -o clusters.npz --host-memory 1GB

The result has the arrays `centres` and `labels`. Each round reads the file twice, in blocks, so it
may be larger than memory. Only the centres and a few numbers a point are held. It needs SciPy.
"""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

import matmill

CANDIDATES = 20  # For each first centre.


def first_centres(points: matmill.Matrix, count: int, seed: int) -> NDArray[Any]:
    """By k-means++, on a sample: a row is the likelier, the further it is from all centres yet."""
    random = np.random.default_rng(seed)
    size = points.shape[0]
    rows = np.sort(random.choice(size, min(CANDIDATES * count, size), replace=False))
    sample = np.concatenate([np.asarray(points[row : row + 1, :], np.float64) for row in rows])
    chosen = [int(random.integers(len(sample)))]
    squares = np.full(len(sample), np.inf)
    while len(chosen) < count:
        latest = matmill.matmul(sample, sample[chosen[-1]], metric="sqeuclidean", device="cpu")
        squares = np.minimum(squares, latest)
        if not squares.sum() > 0:
            raise SystemExit(f"a sample of the rows has NaN, or fewer than {count} that differ")
        chosen.append(int(random.choice(len(sample), p=squares / squares.sum())))
    return sample[chosen]


def main() -> None:
    parser = argparse.ArgumentParser(description="Clusters the rows of a file with k-means.")
    parser.add_argument("points", help="a file with a point in each row")
    parser.add_argument("clusters", type=int)
    parser.add_argument("-o", "--output", required=True, help="a .npz")
    parser.add_argument("--rounds", type=int, default=100, help="the most")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--host-memory", help="such as 1GB")
    arguments = parser.parse_args()

    budget = arguments.host_memory
    points = matmill.open(arguments.points)
    size, count = points.shape[0], arguments.clusters
    centres = first_centres(points, count, arguments.seed)
    labels = np.full(size, -1)
    for _ in range(arguments.rounds):
        columns = centres.T.astype(np.promote_types(points.dtype, np.float32))
        squares, nearest = matmill.matmul(
            points, columns, metric="sqeuclidean", top_k=1, host_memory=budget
        )
        if (nearest < 0).any():
            raise SystemExit(f"row {nearest.argmin()} has NaN")
        moved = np.count_nonzero(nearest[:, 0] != labels)
        print(f"{moved} points moved; the sum of squares is {squares.sum(dtype=np.float64):.6g}")
        if moved == 0:
            break
        labels = nearest[:, 0]
        # A cluster's sum is a product too. One that has lost all its points keeps its centre.
        members = csc_array((np.ones(size), labels, np.arange(size + 1)), (count, size))
        sums = matmill.matmul(members, points, host_memory=budget)
        sizes = np.bincount(labels, minlength=count)[:, None]
        np.divide(sums, sizes, out=centres, where=sizes > 0)
    np.savez(arguments.output, centres=centres, labels=labels)


if __name__ == "__main__":
    main()
