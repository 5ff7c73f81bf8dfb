"""Files as NumPy writes them, read by the program, and the other way round."""

import io
from pathlib import Path

import numpy as np
import pytest
import scipy.io

VALUES = np.arange(35).reshape(5, 7) * 3 - 20


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize("code", ["f2", "f4", "f8", "i2", "i4", "i8", "u1", "u2", "u4", "b1"])
def test_reads_every_real_dtype(matmill, code, endian, order):
    array = VALUES.astype(endian + code, order=order)
    np.save("a.npy", array)
    matmill("convert a.npy b.npy")
    stored = code if code[0] == "f" else "f8"
    np.testing.assert_array_equal(np.load("b.npy"), array.astype(stored), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(5, 7), (3, 0), (0, 0)])
def test_writes_the_bytes_that_numpy_does(matmill, version, shape):
    array = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    matmill("convert a.npy b.npy")
    expected = io.BytesIO()
    np.save(expected, array)
    assert Path("b.npy").read_bytes() == expected.getvalue()


def test_an_array_after_the_first_is_noted(matmill):
    with open("a.npy", "wb") as file:
        np.save(file, np.eye(2))
        np.save(file, np.eye(2))
    assert "skipped the last 160 bytes" in matmill("info a.npy").stderr
    np.testing.assert_array_equal(matmill.read("a.npy"), np.eye(2))


def test_convert_rounds_to_nearest(matmill):
    array = np.random.default_rng(1).lognormal(0, 3, (40, 50)).clip(max=6e4)
    np.save("a.npy", array)
    matmill("convert a.npy b.npy --type f16")
    np.testing.assert_array_equal(np.load("b.npy"), array.astype(np.float16), strict=True)


@pytest.mark.parametrize("stored", ["V2", "u2", "i2"])
def test_bf16_goes_both_ways(matmill, stored):
    bits = (VALUES.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    np.save("a.npy", bits.view(stored))
    matmill("convert a.npy:type=bf16 b.npy")
    np.testing.assert_array_equal(np.load("b.npy").view(np.uint16), bits)
    np.save("saved_again.npy", np.load("b.npy"))
    matmill("convert saved_again.npy c.npy --type f64")
    np.testing.assert_array_equal(np.load("c.npy"), VALUES)


@pytest.mark.parametrize(("a", "b"), [((7,), (7, 3)), ((5, 7), (7,)), ((7,), (7,)), ((1,), (1, 3))])
def test_a_vector_is_treated_as_by_numpy(matmill, a, b):
    a, b = (np.arange(np.prod(shape), dtype="f4").reshape(shape) + 1 for shape in (a, b))
    np.save("a.npy", a)
    np.save("b.npy", b)
    matmill("multiply a.npy b.npy -o c.npy --verify")
    np.testing.assert_array_equal(np.load("c.npy"), a @ b, strict=True)
    matmill("verify a.npy b.npy c.npy")
    matmill("multiply a.npy b.npy --add c.npy -o twice.npy")
    np.testing.assert_array_equal(matmill.read("twice.npy"), 2 * a @ b, strict=True)


@pytest.mark.parametrize("name", ["random:2x2", "a.npy:type=bf16", "with space"])
def test_an_existing_name_beats_every_other_form(matmill, name):
    with open(name, "wb") as file:
        np.save(file, np.asfortranarray(VALUES, np.float16))
    [info] = matmill.json(f"info '{name}'")
    assert [info[key] for key in ("rows", "cols", "type", "order")] == [5, 7, "f16", "F"]
    assert "5 x 7 f16" in matmill(f"info '{name}'").stdout


@pytest.mark.parametrize(
    ("array", "parts"),
    [
        (VALUES.astype(np.longdouble), ["long double", "astype"]),
        (np.zeros((2, 2), "V2"), ["a.npy:type=bf16"]),
        (np.zeros((2, 2), "V1"), ["8-bit"]),
        (VALUES.astype(object), ["Python objects", "astype"]),
        (VALUES.astype(str), ["not numbers"]),
        (np.zeros((2, 2), [("x", "f4"), ("y", "f4")]), ["named fields"]),
        (np.float64(3), ["single number", "alpha"]),
        (np.zeros((2, 3, 4)), ["(2, 3, 4)"]),
        (np.array([[0, 2**53 + 1]]), ["9007199254740993 at (0, 1)"]),
    ],
)
def test_other_arrays_are_refused_with_the_cause(matmill, array, parts):
    np.save("a.npy", array)
    matmill.refuses("multiply a.npy a.npy --transpose-b -o c.npy", "a.npy", *parts)


@pytest.mark.parametrize("version", [1, 2])
def test_classic_netcdf_is_named(matmill, version):
    with scipy.io.netcdf_file("a.nc", "w", version=version) as file:
        file.createDimension("x", 3)
        file.createVariable("v", "f4", ["x"])[:] = 1
    matmill.refuses("info a.nc", "classic NetCDF", "nccopy")


def test_one_byte_does_not_make_a_pickle(matmill):
    Path("a.dat").write_bytes(np.int32([128, 1, 2]).tobytes())
    matmill.refuses("info a.dat", "raw entries")
