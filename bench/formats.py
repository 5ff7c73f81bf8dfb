"""Times reading and writing each file format, beside NumPy and pandas.

docs/performance/files.md has the figures.
Every program runs on one core, with the files in the page cache. A figure is the best of several
runs, less the time that the same command takes on a tiny file.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
import safetensors.numpy
import scipy.io
import scipy.sparse

COLUMNS = 1000


class Cost(NamedTuple):
    cpu: float
    wall: float


class Case(NamedTuple):
    label: str
    path: str
    save: Callable[[str, np.ndarray], object]
    delimiter: str | None = None  # Set if NumPy and pandas can read it.


def save_hdf5(path: str, matrix: np.ndarray, **options: object) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=matrix, **options)


def save_chunks_of_rows(path: str, matrix: np.ndarray) -> None:
    save_hdf5(path, matrix, chunks=(min(len(matrix), 128), COLUMNS))


def save_counts(path: str, matrix: np.ndarray) -> None:
    np.savetxt(path, np.exp(2 * matrix), "%d", ",")


BINARY = [
    Case(".npy", "a.npy", np.save),
    Case("raw", "a.raw", lambda path, a: a.tofile(path)),
    Case("safetensors", "a.safetensors", lambda p, a: safetensors.numpy.save_file({"a": a}, p)),
    Case(".npz", "a.npz", np.savez),
    Case("HDF5", "a.h5", save_hdf5),
    Case("HDF5, chunked", "chunks.h5", lambda path, a: save_hdf5(path, a, chunks=True)),
    Case("HDF5, chunks of rows", "rows.h5", save_chunks_of_rows),
]
TEXT = [
    Case("savetxt, 19 digits", "a.txt", np.savetxt, " "),
    Case("CSV, 17 digits", "long.csv", lambda p, a: np.savetxt(p, a, "%.17g", ","), ","),
    Case("CSV, 6 digits", "short.csv", lambda p, a: np.savetxt(p, a, "%.6g", ","), ","),
    Case("CSV, one decimal", "tenths.csv", lambda p, a: np.savetxt(p, a, "%.1f", ","), ","),
    Case("CSV, counts", "counts.csv", save_counts, ","),
    Case("CSV, 8 counts a line", "narrow.csv", lambda p, a: save_counts(p, a.reshape(-1, 8)), ","),
    Case("CSV, one digit", "digits.csv", lambda p, a: np.savetxt(p, abs(a), "%d", ","), ","),
    Case("Matrix Market array", "a.mtx", scipy.io.mmwrite),
    Case("coordinates", "coo.mtx", lambda p, a: scipy.io.mmwrite(p, scipy.sparse.coo_array(a))),
]


def cost_of(action: Callable[[], object]) -> Cost:
    def now() -> Cost:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = time.process_time() + children.ru_utime + children.ru_stime
        return Cost(cpu, time.perf_counter())

    start = now()
    action()
    return Cost(*np.subtract(now(), start))


class Bench:
    def __init__(self, program: Path, rounds: int) -> None:
        self.program = program
        self.rounds = rounds

    def best(self, actions: list[Callable[[], object]]) -> list[Cost]:
        """The actions take turns, so that a busy spell does not fall on one of them."""
        costs = [[cost_of(action) for action in actions] for _ in range(self.rounds)]
        return [Cost(*least) for least in np.min(costs, axis=0)]

    def command(self, *arguments: str) -> Callable[[], object]:
        line = [self.program, *arguments, "--quiet"]
        return lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL)

    def reading(self, path: str, rows: int) -> list[str]:
        """A product with one column, which does little but read."""
        if path.endswith(".raw"):
            path += f":type=f64,shape={rows}x{COLUMNS}"
        columns = 8 if path.endswith("narrow.csv") else COLUMNS
        return ["multiply", path, f"random:{columns}x1", "--device", "cpu", "--host-memory", "16MB"]

    def reads(self, cases: list[Case], matrix: np.ndarray) -> list[tuple[Cost, Cost]]:
        """For each case, the cost of reading it and that of starting up."""
        actions = []
        for case in cases:
            for path, part in (case.path, matrix), ("tiny-" + case.path, matrix[:2]):
                case.save(path, part)
                actions.append(self.command(*self.reading(path, len(part))))
            if case.delimiter:  # Short cells get more rows, so that the files are of one size.
                text = Path(case.path).read_bytes()
                Path(case.path).write_bytes(text * max(20 * matrix.size // len(text), 1))
        os.sync()
        return net(self.best(actions))

    def peak_megabytes(self, path: str) -> float:
        """Polled, since the peak that wait() gives is at least this process's size."""
        line = [self.program, *self.reading(path, 0), "--quiet"]
        peak = 0
        with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                for field in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                    if field.startswith("VmHWM"):
                        peak = int(field.split()[1])
                time.sleep(0.001)
        return peak * 1.024e-3


def net(costs: list[Cost]) -> list[tuple[Cost, Cost]]:
    """From costs on a large file and a tiny one in turn: their difference, and the latter."""
    pairs = zip(costs[::2], costs[1::2], strict=True)
    return [(Cost(*np.subtract(large, tiny)), tiny) for large, tiny in pairs]


def rates(path: str, cost: Cost) -> str:
    megabytes = Path(path).stat().st_size / 1e6
    return f"{megabytes / cost.cpu:.0f} ({megabytes / cost.wall:.0f})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def time_binary(bench: Bench, matrix: np.ndarray) -> None:
    heading("reading", "MB/s", "time / .npy's", "start-up, ms")
    costs = bench.reads(BINARY, matrix)
    for case, (cost, start) in zip(BINARY, costs, strict=True):
        ratio = f"{cost.cpu / costs[0][0].cpu:.2f}"
        row(case.label, rates(case.path, cost), ratio, f"{1e3 * start.cpu:.0f}")
        if case.path != "a.npy":
            Path(case.path).unlink()


def time_writing(bench: Bench, extensions: list[str]) -> None:
    heading("writing", "MB/s")
    paths = [(f"{size}a.npy", f"{size}c{end}") for end in extensions for size in ("", "tiny-")]
    costs = net(bench.best([bench.command("convert", *pair) for pair in paths]))
    for end, (cost, _) in zip(extensions, costs, strict=True):
        row(end, rates("c" + end, cost))
        Path("c" + end).unlink()


def time_text(bench: Bench, matrix: np.ndarray) -> None:
    heading("reading, MB/s", "matmill", "numpy.loadtxt", "pandas.read_csv")
    for case, (cost, _) in zip(TEXT, bench.reads(TEXT, matrix), strict=True):
        others = ["", ""]
        if case.delimiter:
            readers = [
                lambda c=case: np.loadtxt(c.path, delimiter=c.delimiter),
                lambda c=case: pd.read_csv(c.path, sep=c.delimiter, header=None),
            ]
            others = [rates(case.path, other) for other in bench.best(readers)]
        row(case.label, rates(case.path, cost), *others)


def time_growth(bench: Bench, case: Case, rows: int) -> None:
    heading(f"{case.label}, MB", "MB/s", "peak memory, MB")
    text = Path(case.path).read_bytes()
    with open("large.csv", "wb") as file:
        for _ in range(10):
            file.write(text)
    os.sync()
    for path in case.path, "large.csv":
        commands = [bench.command(*bench.reading(p, rows)) for p in (path, "tiny-" + case.path)]
        [(cost, _)] = net(bench.best(commands))
        size = f"{Path(path).stat().st_size / 1e6:.0f}"
        row(size, rates(path, cost), f"{bench.peak_megabytes(path):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default="build/bin/matmill")
    parser.add_argument("--rows", type=int, default=3000, help="of text; binary has 20 times more")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["binary", "text"])
    options = parser.parse_args()
    bench = Bench(options.program.resolve(), options.rounds)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    random = np.random.default_rng(1)
    print("MB/s is by CPU time, and in brackets by wall time.")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        if options.only != "text":
            time_binary(bench, random.normal(size=(20 * options.rows, COLUMNS)))
            time_writing(bench, [".npy", ".raw", ".safetensors", ".h5"])
        if options.only != "binary":
            matrix = random.normal(size=(options.rows, COLUMNS))
            time_text(bench, matrix)
            for case in TEXT[1], TEXT[6]:
                time_growth(bench, case, options.rows)
            np.save("a.npy", matrix)
            np.save("tiny-a.npy", matrix[:2])
            time_writing(bench, [".csv", ".mtx"])


if __name__ == "__main__":
    main()
