"""The options rows= and cols= of an operand."""

from pathlib import Path

import numpy as np
import pytest

A = np.arange(48.0).reshape(6, 8)


@pytest.mark.parametrize(
    "form",
    [
        "a.npy:{}",
        "f.npy:{}",
        "a.npz:x:{}",
        "a.csv:header=no,{},delimiter=,",
        "a.raw:{},type=f64,shape=6x8",
        "rows:part*.npy:{}",
    ],
)
def test_of_any_file(matmill, form):
    np.save("a.npy", A)
    np.save("f.npy", np.asfortranarray(A))
    np.savez_compressed("a.npz", x=A, y=-A)
    np.savetxt("a.csv", A, delimiter=",")
    A.tofile("a.raw")
    np.save("part1.npy", A[:2])
    np.save("part2.npy", A[2:])
    for options, expected in {
        "rows=1:4,cols=2:7": A[1:4, 2:7],
        "cols=:3,rows=5:": A[5:, :3],
        "cols=7:8": A[:, 7:],
        "rows=:": A,
    }.items():
        np.testing.assert_array_equal(matmill.read(form.format(options)), expected)


def spoil(path, name, chunk):
    with pytest.importorskip("h5py").File(path, "r+") as file:
        file[name].id.write_direct_chunk(chunk, b"not gzip")


@pytest.mark.parametrize("chunks", [(7, 5), (40_000, 1)])
def test_chunks_outside_it_are_not_unpacked(matmill, chunks):
    a = np.random.default_rng(1).integers(-99, 99, (40_000, 12), np.int16)
    for path in "a1.h5", "a2.h5":
        with pytest.importorskip("h5py").File(path, "w") as file:
            file.create_dataset("a", data=a, chunks=chunks, compression="gzip")
    spoil("a1.h5", "a", (0, 0))
    matmill.refuses("convert a1.h5 b.npy", "a1.h5")
    np.testing.assert_array_equal(matmill.read("a1.h5:rows=3:39001,cols=6:11"), a[3:39001, 6:11])
    np.testing.assert_array_equal(matmill.read("rows:a*.h5:rows=40009:40020"), a[9:20])
    both = np.hstack([a, a])
    np.testing.assert_array_equal(matmill.read("cols:a*.h5:rows=9:20,cols=8:15"), both[9:20, 8:15])


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_lines_of_a_sparse_matrix_outside_it_are_not_unpacked(matmill, layout):
    a = np.random.default_rng(1).poisson(0.3, (500, 500)).astype(np.float32)
    sparse = pytest.importorskip("scipy.sparse").coo_array(a).asformat(layout)
    pytest.importorskip("anndata").AnnData(sparse).write_h5ad("a.h5ad", compression="gzip")
    spoil("a.h5ad", "X/data", (0,))
    matmill.refuses("convert a.h5ad:X b.npy", "a.h5ad")
    np.testing.assert_array_equal(matmill.read("a.h5ad:rows=301:444,cols=399:"), a[301:444, 399:])


def test_of_a_generated_matrix(matmill, device):
    whole = matmill.read("normal:9x11:5")
    for options, part in {"rows=2:7,cols=3:": whole[2:7, 3:], "rows=:4": whole[:4]}.items():
        matmill(f"gram normal:9x11:5:{options} -o c.npy --device {device}")
        np.testing.assert_allclose(np.load("c.npy"), part @ part.T, atol=1e-5)


def test_labels_must_still_agree(matmill):
    Path("a.csv").write_text("x,y,z\n1,2,3\n")
    assert matmill("multiply a.csv:cols=1: a.csv:cols=1:3 --transpose-b").stdout.split() == ["13"]
    matmill.refuses("multiply a.csv:cols=:2 a.csv:cols=1: --transpose-b --quiet", '"x" and "y"')


def test_a_name_that_looks_like_one_is_a_name(matmill):
    np.save("a:rows=1:2.npy", A)
    Path("b,rows=3").mkdir()
    np.save("b,rows=3/a.npy", A)
    np.testing.assert_array_equal(matmill.read("a:rows=1:2.npy"), A)
    np.testing.assert_array_equal(matmill.read("b,rows=3/a.npy:cols=1:"), A[:, 1:])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("rows=2:7", "is 6 x 8"),
        ("cols=5:3", "is 6 x 8"),
        ("rows=3", "FIRST:END"),
        ("rows=1:5:2", "FIRST:END"),
        ("cols=-2:", "not a whole number"),
    ],
)
def test_a_wrong_one_is_refused(matmill, options, cause):
    np.save("a.npy", A)
    matmill.refuses(f"info a.npy:{options}", cause)
