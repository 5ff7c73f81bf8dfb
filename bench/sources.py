"""Times sources that are read block by block, beside their own libraries reading them whole.

    PYTHONPATH=build/python python bench/sources.py

matmill multiplies the matrix by a vector on the CPU, within a budget, and the library only makes a
dense array of it. The files are in the page cache, the two take turns, and each time is the best of
some rounds. The peak is what it adds to a new process's memory, with its result in a file.
"""

import argparse
import importlib
import multiprocessing
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import matmill

anndata, dask, h5py, pandas, arrow, parquet, mtx, sparse, zarr = map(
    importlib.import_module,
    "anndata dask.array h5py pandas pyarrow pyarrow.parquet scipy.io scipy.sparse zarr".split(),  # noqa: SIM905
)

COLUMNS = 1000


class Case(NamedTuple):
    path: str
    save: Callable[[str, Any], object]
    whole: Callable[[str], Any]
    lazy: Callable[[str], Any] = str


def thinned(matrix: Any) -> Any:
    """One entry in twenty."""
    return sparse.csr_array(np.where(matrix > 1.645, matrix, 0))


def save_h5(**options: Any) -> Callable[[str, Any], None]:
    def save(path: str, matrix: Any) -> None:
        with h5py.File(path, "w") as file:
            file.create_dataset("a", data=matrix, **options)

    return save


def dataset(path: str) -> Any:
    return h5py.File(path)["a"]


def save_zarr(path: str, matrix: Any) -> None:
    zarr.create_array(path, data=matrix, chunks=(1000, 500))


def save_lists(path: str, matrix: Any) -> None:
    lists = arrow.FixedSizeListArray.from_arrays(matrix.ravel(), COLUMNS)
    parquet.write_table(arrow.table({"embedding": lists}), path, row_group_size=5000)


def read_lists(path: str) -> Any:
    return parquet.read_table(path)[0].combine_chunks().flatten().to_numpy().reshape(-1, COLUMNS)


def columns_case(group_rows: int | None) -> Case:
    return Case(
        "a.parquet",
        lambda x, matrix: pandas.DataFrame(matrix).to_parquet(x, row_group_size=group_rows),
        lambda x: pandas.read_parquet(x).to_numpy(),
    )


def save_fvecs(path: str, matrix: Any) -> None:
    np.insert(matrix.view(np.int32), 0, COLUMNS, axis=1).tofile(path)


def save_bed(path: str, matrix: Any) -> None:
    """With no call missing, since a product that is NaN reads its operands again."""
    calls = matrix.view(np.uint8).ravel()[: matrix.size // 4]
    calls = calls | (calls & 0x55) << 1
    Path(path).write_bytes(b"\x6c\x1b\x01" + calls.tobytes())
    for extension, count in zip((".fam", ".bim"), matrix.shape, strict=True):
        Path(path).with_suffix(extension).write_text("".join(f"1 n{i}\n" for i in range(count)))


def read_bed(path: str) -> Any:
    """A table of each byte's calls, as NumPy's users write it."""
    table = np.array([2, np.nan, 1, 0], np.float32)[np.arange(256)[:, None] >> [0, 2, 4, 6] & 3]
    return table.take(np.fromfile(path, np.uint8, offset=3), axis=0).reshape(COLUMNS, -1).T


CASES = {
    "h5py, contiguous": Case("a.h5", save_h5(), lambda x: dataset(x)[:], dataset),
    "h5py, gzip": Case(
        "a.h5", save_h5(compression="gzip", compression_opts=1), lambda x: dataset(x)[:], dataset
    ),
    "Zarr": Case("a.zarr", save_zarr, lambda x: zarr.open(x)[:]),
    "Dask, over Zarr": Case(
        "a.zarr", save_zarr, lambda x: dask.from_zarr(x).compute(), lambda x: dask.from_zarr(x)
    ),
    "Parquet, lists": Case("a.parquet", save_lists, read_lists),
    "Parquet, columns, in row groups of 1000": columns_case(1000),
    "Parquet, columns, in row groups of 5000": columns_case(5000),
    "Parquet, columns, in the default row groups": columns_case(None),
    "sparse `.npz`": Case(
        "a.npz",
        lambda x, matrix: sparse.save_npz(x, thinned(matrix)),
        lambda x: sparse.load_npz(x).toarray(),
    ),
    "sparse `.h5ad`": Case(
        "a.h5ad",
        lambda x, matrix: anndata.AnnData(thinned(matrix)).write_h5ad(x),
        lambda x: anndata.read_h5ad(x).X.toarray(),
    ),
    "Matrix Market coordinates": Case(
        "a.mtx",
        lambda x, matrix: mtx.mmwrite(x, thinned(matrix).tocsc()),
        lambda x: mtx.mmread(x, spmatrix=False).toarray(),
    ),
    "`.fvecs`, beside NumPy": Case(
        "a.fvecs",
        save_fvecs,
        lambda x: np.fromfile(x, np.float32).reshape(-1, COLUMNS + 1)[:, 1:].copy(),
    ),
    "`.bed`, beside NumPy": Case("a.bed", save_bed, read_bed),
    "`.csv.gz`, beside pandas": Case(
        "a.csv.gz",
        lambda x, matrix: np.savetxt(x, matrix[: len(matrix) // 10], "%.6g", ","),
        lambda x: pandas.read_csv(x, header=None).to_numpy(),
    ),
}


def multiply(name: str, budget: str, out: str | None = None) -> None:
    case = CASES[name]
    os.utime(case.path)  # So that nothing is remembered of it from the last round.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        vector = np.ones(COLUMNS, np.float32)
        matmill.matmul(case.lazy(case.path), vector, out=out, host_memory=budget, device="cpu")


def peak_megabytes(name: str, budget: str) -> float:
    def peak() -> int:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    before = peak()
    multiply(name, budget, "c.npy")
    return (peak() - before) * 1024 / 1e6


def seconds(work: Callable[..., object], *arguments: str) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def times_of(name: str, budget: str, rounds: int) -> str:
    case = CASES[name]
    pairs = [
        (seconds(multiply, name, budget), seconds(case.whole, case.path)) for _ in range(rounds)
    ]
    ours, theirs = np.min(pairs, axis=0)
    return f"{ours:.2f} | {theirs:.2f} | {theirs / ours:.2f}"


def row_of(name: str, matrix: Any, budget: str, rounds: int) -> str:
    case, peaks, times = CASES[name], [], " | | "
    for rows in len(matrix) // 10, len(matrix):
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            case.save(case.path, matrix[:rows])
            try:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    peaks.append(f"{process.submit(peak_megabytes, name, budget).result():.0f}")
            except ValueError as refusal:
                peaks.append(str(refusal))
            else:
                if rounds and rows == len(matrix):
                    times = times_of(name, budget, rounds)
            os.chdir("/")
    return f"| {name} | {times} | {peaks[0]} | {peaks[1]} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("only", nargs="?", default="", help="the sources whose names have this")
    parser.add_argument("--rows", type=int, default=200_000, help=f"of {COLUMNS} f32 entries")
    parser.add_argument("--rounds", type=int, default=3, help="with 0, only peaks are measured")
    parser.add_argument("--host-memory", default="128MB")
    arguments = parser.parse_args()
    matrix = np.random.default_rng(1).standard_normal((arguments.rows, COLUMNS), np.float32)
    print("| source | matmill, s | its library, s | ratio | peak MB at a tenth | peak MB |")
    print("| --- |" + " ---: |" * 5)
    for name in CASES:
        if arguments.only in name:
            print(row_of(name, matrix, arguments.host_memory, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
