"""PLINK's genotypes, and the files of nearest-neighbour benchmarks."""

from pathlib import Path

import numpy as np
import pytest

CALLS = np.random.default_rng(1).choice([0, 1, 2, np.nan], (23, 41), p=[0.3, 0.3, 0.3, 0.1])


def save_bed(stem, calls, chromosomes=None):
    codes = np.select([calls == 2, calls == 1, calls == 0], [0, 2, 3], 1).T
    codes = np.pad(codes, ((0, 0), (0, -len(calls) % 4))).reshape(len(codes), -1, 4)
    Path(f"{stem}.bed").write_bytes(b"\x6c\x1b\1" + (codes @ [1, 4, 16, 64]).astype("u1").tobytes())
    Path(f"{stem}.fam").write_text("".join(f"F p{i} 0 0 1 -9\r\n" for i in range(len(calls))))
    chromosomes = chromosomes or [1] * calls.shape[1]
    Path(f"{stem}.bim").write_text(
        "".join(f"{c}\t{stem}{j}\t0\t{j + 1}\tA\tG\n" for j, c in enumerate(chromosomes))
    )


def test_genotypes_in_any_window_and_in_shards(matmill):
    save_bed("chr1", CALLS[:, :30])
    save_bed("chr2", CALLS[:, 30:])
    np.testing.assert_array_equal(matmill.read("cols:chr*.bed"), CALLS)
    for first, end in (1, 2), (3, 22), (4, 16):
        found = matmill.read(f"chr1.bed:rows={first}:{end},cols=5:", "--type f64")
        np.testing.assert_array_equal(found, CALLS[first:end, 5:30])
    lines = matmill("gram cols:chr*.bed --missing nan --standardize-features --top-k 1").stdout
    row, col, _, *names = lines.splitlines()[3].split(",")
    assert names == [f"p{row}", f"p{col}"]


@pytest.mark.parametrize("options", ["", "--host-memory 256kB", "--type f64"])
def test_parts_of_long_variants(matmill, options):
    calls = np.random.default_rng(2).choice([0, 1, 2], (40_001, 37))
    save_bed("a", calls)
    np.testing.assert_array_equal(matmill.read("a.bed", options), calls)
    for first, end in (3, 40_001), (16_383, 16_390), (21, 39_002):
        found = matmill.read(f"a.bed:rows={first}:{end},cols=2:", options)
        np.testing.assert_array_equal(found, calls[first:end, 2:])
    matmill(f"multiply a.bed:rows=5: a.bed:rows=5: --transpose-a -o c.npy {options}")
    np.testing.assert_array_equal(np.load("c.npy"), calls[5:].T @ calls[5:])


def test_genotypes_are_those_that_plink_gives(matmill, plink):
    plink("--dummy 37 50 0.1 --make-bed --out a")
    plink("--bfile a --keep-allele-order --recode A --out a")
    expected = np.genfromtxt("a.raw", skip_header=1, missing_values="NA")[:, 6:]
    np.testing.assert_array_equal(matmill.read("a.bed"), expected)


def test_genotypes_must_fit_their_lists(matmill):
    save_bed("a", CALLS)
    Path("a.bim").write_text(Path("a.bim").read_text() + "1 extra 0 99 A G\n")
    matmill.refuses("info a.bed", "23 people", "42 variants")
    Path("a.fam").unlink()
    matmill.refuses("info a.bed", "a.fam")
    Path("a.bed").write_bytes(b"\x6c\x1b\0")
    matmill.refuses("info a.bed", "--make-bed")


@pytest.mark.parametrize("length", [1, 128, 96, 640])
@pytest.mark.parametrize(("kind", "dtype"), [("f", "f4"), ("i", "i4"), ("b", "u1")])
def test_vectors_that_follow_their_lengths(matmill, kind, dtype, length):
    name = f"a.{kind}vecs"
    vectors = np.arange(700 * length).reshape(700, length).astype(dtype)
    records = [np.int32(length).tobytes() + row.tobytes() for row in vectors]
    Path(name).write_bytes(b"".join(records))
    np.testing.assert_array_equal(matmill.read(name), vectors)
    window = matmill.read(f"{name}:rows=9:,cols={length // 2}:", "--type c128")
    np.testing.assert_array_equal(window, vectors[9:, length // 2 :])

    records[5] = np.int32(length + 1).tobytes() + records[5][4:]
    Path(name).write_bytes(b"".join(records))
    matmill.refuses(f"convert {name} c.npy", "vector 5")
    Path(name).write_bytes(b"".join(records)[:-1])
    matmill.refuses(f"info {name}", "do not fit")


@pytest.mark.parametrize(("kind", "dtype"), [("f", "f4"), ("i", "i4"), ("u8", "u1"), ("i8", "i1")])
def test_vectors_after_their_count_and_length(matmill, kind, dtype):
    vectors = np.arange(200).reshape(8, 25).astype(dtype)
    whole = np.array(vectors.shape, "u4").tobytes() + vectors.tobytes()
    Path(f"a.{kind}bin").write_bytes(whole)
    np.testing.assert_array_equal(matmill.read(f"a.{kind}bin"), vectors)
    Path(f"a.{kind}bin").write_bytes(whole[:-4])
    matmill.refuses(f"info a.{kind}bin", "do not fit")
