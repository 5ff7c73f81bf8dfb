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
