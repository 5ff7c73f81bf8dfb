"""Times the statistics that allow for missing entries.

    PYTHONPATH=build/python python bench/missing.py kinship     # the command, on a PLINK .bed
    PYTHONPATH=build/python python bench/missing.py pairwise    # on the CPU, beside pandas

Both check their results. The .bed is in the page cache, and the whole process is timed.
"""

import argparse
import importlib
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import matmill

COUNTS = np.array([2, np.nan, 1, 0])  # Of each of PLINK's codes.
FOUNDING_VARIANTS = 2000


def write_bed(stem: Path, people: int, variants: int) -> tuple[Any, Any]:
    """Each variant is one of a few, with the people rotated. Returns those, and the rotations."""
    random = np.random.default_rng(1)
    frequencies = random.uniform(0.01, 0.5, (FOUNDING_VARIANTS, 1))
    counts = random.binomial(2, frequencies, (FOUNDING_VARIANTS, people))
    codes = np.array([3, 2, 0], np.uint8)[counts]
    codes[random.random(codes.shape) < 0.02] = 1
    records = codes.reshape(len(codes), -1, 4) @ np.array([1, 4, 16, 64], np.uint8)
    turns = random.integers(0, people // 4, variants)
    with stem.with_suffix(".bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\1")
        for variant, turn in enumerate(turns):
            bed.write(np.roll(records[variant % len(records)], turn).tobytes())
    stem.with_suffix(".fam").write_text("".join(f"f p{i} 0 0 1 -9\n" for i in range(people)))
    stem.with_suffix(".bim").write_text("".join(f"1 v{j} 0 {j} A G\n" for j in range(variants)))
    return COUNTS[codes], 4 * turns


def kinship(arguments: argparse.Namespace) -> None:
    people, variants = arguments.size or (20_000, 200_000)
    people -= people % 4
    with tempfile.TemporaryDirectory(dir=arguments.directory) as directory:
        stem = Path(directory, "cohort")
        founding, turns = write_bed(stem, people, variants)
        some = np.linspace(0, people - 1, 50).astype(int)
        which = np.arange(variants) % len(founding)
        calls = founding[which, (some[:, None] - turns) % people]
        p = np.nanmean(founding, 1)[which] / 2
        z, called = np.nan_to_num((calls - 2 * p) / np.sqrt(2 * p * (1 - p))), 1.0 - np.isnan(calls)
        expected = z @ z.T / (called @ called.T)
        for _ in range(arguments.rounds):
            command = [arguments.matmill, "gram", f"{stem}.bed", "--kinship", "--json"]
            start = time.perf_counter()
            report = json.loads(subprocess.check_output([*command, "-o", f"{stem}.npy"]))
            seconds = time.perf_counter() - start
            error = abs(np.load(f"{stem}.npy", mmap_mode="r")[np.ix_(some, some)] - expected).max()
            assert error < 1e-5, error
            stem.with_suffix(".npy").unlink()
            print(
                f"{people} x {variants} on {report['device']}: {seconds:.2f} s, of which the job "
                f"took {report['seconds']:.2f}; {report['blocks']} blocks, "
                f"{report['uploaded_bytes'] / 1e9:.2f} GB uploaded, error {error:.1e}"
            )


def pairwise(arguments: argparse.Namespace) -> None:
    pd = importlib.import_module("pandas")
    random = np.random.default_rng(1)
    values = random.standard_normal(arguments.size or (2000, 2000))
    frame = pd.DataFrame(np.where(random.random(values.shape) < 0.1, np.nan, values))
    start = time.perf_counter()
    expected = frame.corr()
    theirs = time.perf_counter() - start
    for _ in range(arguments.rounds):
        start = time.perf_counter()
        found = matmill.gram(
            frame, transpose_a=True, normalize="correlation", missing=np.nan, device="cpu"
        )
        ours = time.perf_counter() - start
        np.testing.assert_allclose(found, expected, atol=1e-13)
        print(f"{values.shape}: {ours:.3f} s, pandas {theirs:.1f} s, {theirs / ours:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=["kinship", "pairwise"])
    parser.add_argument("--size", type=int, nargs=2, metavar=("ROWS", "COLS"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--matmill", default="build/bin/matmill")
    parser.add_argument("--directory", default=".", help="for the .bed and the result")
    arguments = parser.parse_args()
    (kinship if arguments.job == "kinship" else pairwise)(arguments)


if __name__ == "__main__":
    main()
