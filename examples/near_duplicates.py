"""Groups the embeddings in some shard files that are nearly the same, by cosine similarity.

    python near_duplicates.py shards/part-*.npy --threshold 0.95

Each line of the output is one group, as FILE:ROW for each member. The shards are read in panels,
and the matrix of all similarities is never stored, so they may be larger than memory.
"""

import argparse
from collections import defaultdict

import numpy as np

import matmill


def groups_of(rows: list[int], cols: list[int]) -> list[list[int]]:
    """The sets of items that chains of pairs connect."""
    parent: dict[int, int] = {}

    def root(item: int) -> int:
        while parent.setdefault(item, item) != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for row, col in zip(rows, cols, strict=True):
        parent[root(col)] = root(row)
    groups = defaultdict(list)
    for item in sorted(parent):
        groups[root(item)].append(item)
    return list(groups.values())


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints groups of near-duplicate embeddings.")
    parser.add_argument("shards", nargs="+", help="files with an embedding in each row")
    parser.add_argument("--threshold", type=float, default=0.95, help="the least cosine of a pair")
    arguments = parser.parse_args()

    embeddings = matmill.open(arguments.shards)
    rows, cols, _ = matmill.gram(embeddings, normalize="cosine", threshold=arguments.threshold)

    # Indices count through the shards in turn. A shard that is a vector is one row.
    shapes = [matmill.open(shard).shape for shard in arguments.shards]
    starts = np.cumsum([0, *(shape[0] if len(shape) == 2 else 1 for shape in shapes)])
    for group in groups_of(rows.tolist(), cols.tolist()):
        shards = np.searchsorted(starts, group, side="right") - 1
        places = zip(shards, group, strict=True)
        print(*(f"{arguments.shards[shard]}:{row - starts[shard]}" for shard, row in places))


if __name__ == "__main__":
    main()
