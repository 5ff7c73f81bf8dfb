"""Small files with the names that the manual's examples use."""

from pathlib import Path

import numpy as np
import pytest


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


A, B = normal(40, 30), normal(30, 20, seed=1)
QUERIES, CORPUS = normal(30, 16, seed=1), normal(2000, 16)
CORPUS[1500] = CORPUS[7]
TABLE = normal(50, 120).astype(float)
CALLS = np.random.default_rng(0).integers(-1, 3, (32, 60), np.int8)


def shards():
    """Rows 3, 130 and 299 are near-duplicates, and so are rows 100 and 101."""
    arrow, parquet = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet"))
    rows = normal(300, 64)
    for copy, original in (130, 3), (299, 3), (101, 100):
        rows[copy] = 3 * rows[original] + normal(64, seed=copy) / 10
    for number, shard in zip((0, 2, 10), np.split(rows, [100, 250]), strict=True):
        np.save(f"part-{number}.npy", shard)
        table = arrow.table({"id": range(len(shard)), "embedding": list(shard)})
        parquet.write_table(table, f"part-{number}.parquet")


def bed(stem):
    codes = np.array([3, 2, 0, 1])[CALLS.T].reshape(60, -1, 4) @ [1, 4, 16, 64]
    Path(f"{stem}.bed").write_bytes(b"\x6c\x1b\1" + codes.astype("u1").tobytes())
    Path(f"{stem}.fam").write_text("".join(f"F p{i} 0 0 1 -9\n" for i in range(32)))
    Path(f"{stem}.bim").write_text("".join(f"1 {stem}{j} 0 {j + 1} A G\n" for j in range(60)))


def hdf5():
    with pytest.importorskip("h5py").File("data.h5", "w") as file:
        file["x"] = A


def frame(values):
    return pytest.importorskip("pandas").DataFrame(values).add_prefix("q")


def program(name):
    Path(name).write_text("import numpy as np\nprint((np.eye(3) @ np.eye(3)).trace())")


# A page gets the files whose key occurs in its examples.
FILES = {
    "a.npy": lambda: np.save("a.npy", A),
    "b.npy": lambda: np.save("b.npy", B),
    "half.npy": lambda: np.save("half.npy", A.astype(np.float16)),
    "single.npy": lambda: np.save("single.npy", B),
    "tens.npy": lambda: np.save("tens.npy", np.full((3, 1000), 10, np.float16)),
    "counts.npy": lambda: np.save("counts.npy", [[1, 1], [94_900_001, 94_900_000]]),
    "queries.npy": lambda: np.save("queries.npy", QUERIES),
    "corpus.npy": lambda: np.save("corpus.npy", CORPUS),
    "points.npy": lambda: np.save("points.npy", CORPUS[:300]),
    "genotypes.npy": lambda: np.save("genotypes.npy", CALLS),
    "corpus.fvecs": lambda: np.insert(CORPUS.view("i4"), 0, 16, axis=1).tofile("corpus.fvecs"),
    "part-": shards,
    "cohort.bed": lambda: bed("cohort"),
    "chr*.bed": lambda: (bed("chr1"), bed("chr2")),
    "data.h5": hdf5,
    "cells.h5ad": lambda: pytest.importorskip("anndata").AnnData(TABLE).write_h5ad("cells.h5ad"),
    "survey.csv.gz": lambda: frame(TABLE).mask(TABLE > 1).to_csv("survey.csv.gz", index=False),
    "genes.csv": lambda: frame(TABLE).to_csv("genes.csv"),
    "a.csv": lambda: frame(A).to_csv("a.csv"),
    "b.csv": lambda: frame(B).rename(index="r{}".format).to_csv("b.csv"),
    "sales.csv": lambda: frame(A).to_csv("sales.csv", sep=";", decimal=",", index=False),
    "weights.csv": lambda: np.savetxt("weights.csv", B, delimiter=","),
    "script.py": lambda: program("script.py"),
    "train.py": lambda: program("train.py"),
}
