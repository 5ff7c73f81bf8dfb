"""Paths, generated operands and matmill.open."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matmill


@pytest.fixture
def a(whole):
    np.save("a.npy", values := whole(30, 20))
    return values


def test_paths_of_any_kind_give_an_ndarray(device, a):
    odd = os.fsdecode(b"caf\xe9 1:2.npy")
    np.save(odd, a.T)
    for left, right in [("a.npy", Path(odd)), (b"a.npy", a.T), (a, odd)]:
        assert_array_equal(matmill.matmul(left, right, device=device), a @ a.T, strict=True)


def test_a_matrix_is_lazy_and_has_a_transpose(a, whole):
    matrix = matmill.open("a.npy")
    assert (matrix.shape, matrix.T.shape, matrix.dtype) == ((30, 20), (20, 30), np.float32)
    assert "a.npy" in repr(matrix)
    assert_array_equal(np.asarray(matrix.T), a.T, strict=True)
    assert_array_equal(matrix.T @ matrix, a.T @ a)
    assert_array_equal(matmill.matmul(matrix.T, matrix.T, transpose_a=True), a @ a.T)
    for other in whole(30), whole(4, 30), whole(2, 3, 1, 30):
        assert_array_equal(other @ matrix, other @ a, strict=True)
    for other in whole(20), whole(2, 20, 4), np.broadcast_to(whole(20, 4), (2, 20, 4)):
        assert_array_equal(matrix @ other, a @ other, strict=True)
    assert matmill.open("normal:1000000x1000000").shape == (10**6, 10**6)


@pytest.mark.parametrize("options", [{}, {"verify": True}], ids=["plain", "streamed"])
@pytest.mark.parametrize("kind", ["array", "big-endian", "file"])
def test_conjugates(device, whole, kind, options):
    z = whole(30, 20, dtype=np.complex64)
    np.save("z.npy", z)
    given = {"array": z, "big-endian": z.astype(">c8"), "file": "z.npy"}[kind]
    options = {"device": device, "transpose_a": True, **options}
    assert_array_equal(matmill.matmul(given, given, conjugate_a=True, **options), z.T.conj() @ z)
    assert_array_equal(matmill.matmul(given, given, conjugate_b=True, **options), z.T @ z.conj())
    assert_array_equal(matmill.gram(given, conjugate_a=True, **options), z.T.conj() @ z)
    assert_array_equal(
        matmill.matmul(z.real, z.real, conjugate_a=True, **options), z.real.T @ z.real
    )
    with pytest.raises(TypeError, match="'conjugate_b' is no option of gram"):
        matmill.gram(given, conjugate_b=True)


def test_a_file_of_integers_is_added_to_int8_exactly(device, whole):
    a = whole(3, 3, dtype=np.int8)
    np.save("add.npy", add := np.full((3, 3), 2**24 + 1, np.int32))
    exact = a.astype(np.int64) @ a + add
    assert_array_equal(matmill.matmul(a, a, add="add.npy", device=device), exact, strict=True)
    best, _ = matmill.matmul(a, a, add="add.npy", top_k=1, device=device)
    assert_array_equal(best[:, 0], exact.max(1), strict=True)
    assert matmill.matmul(a, a, add="add.npy", beta=0.5, device=device).dtype == np.float32


def test_a_stored_vector_is_one(a, whole):
    np.save("v.npy", v := whole(20))
    vector = matmill.open("v.npy")
    assert vector.shape == vector.T.shape == (20,)
    assert_array_equal(np.asarray(vector), v, strict=True)
    assert_array_equal(matmill.matmul("a.npy", vector), a @ v, strict=True)
    assert_array_equal(matmill.matmul(vector, a.T), v @ a.T, strict=True)
    assert vector @ vector == v @ v


def test_generated_operands_have_the_seeds_of_the_command_line():
    a, b = (np.asarray(matmill.open(f"random:9x9:{seed}"), np.float64) for seed in (1, 2))
    np.testing.assert_allclose(matmill.matmul("random:9x9", "random:9x9", type="f64"), a @ b)


def test_a_list_is_shards_in_its_own_order(whole):
    parts = [whole(rows, 5) for rows in (3, 1, 4)]
    names = ["z.npy", "*.npy", "a.npy"]
    for name, part in zip(names, parts, strict=True):
        np.save(name, part)
    joined = np.vstack(parts)
    assert_array_equal(np.asarray(matmill.open(names)), joined)
    assert_array_equal(matmill.matmul(names, names, transpose_a=True), joined.T @ joined)
    with pytest.raises(ValueError, match="cannot be joined"):
        matmill.open(["a.npy", "normal:2x6"])
    with pytest.raises(ValueError, match="no shards"):
        matmill.open([])


@pytest.mark.parametrize("name", ["c.npy", "c.safetensors", "c.bin"])
def test_a_path_for_out_gives_a_matrix(device, name, a):
    result = matmill.matmul("a.npy", a.T, out=Path(name), device=device)
    assert (result.shape, result.dtype) == ((30, 30), np.float32)
    assert sorted(os.listdir()) == ["a.npy", name]
    os.chdir("..")
    assert_array_equal(np.asarray(result), a @ a.T)


def test_a_vector_can_be_written(a, whole):
    v = whole(30)
    result = matmill.matmul(v, "a.npy", out="c.npy")
    assert_array_equal(np.asarray(result), v @ a, strict=True)
    assert_array_equal(a @ result, a @ (v @ a), strict=True)


def test_a_dry_run_gives_the_plan_and_writes_nothing(a):
    plan = matmill.matmul("a.npy", "normal:20x7", out="c.npy", dry_run=True)
    assert (plan["m"], plan["n"], plan["k"], plan["disk_bytes"]) == (30, 7, 20, 30 * 7 * 4)
    assert os.listdir() == ["a.npy"]


def test_an_output_that_is_an_input_is_refused(whole):
    np.save("a.npy", a := whole(4, 4))
    os.symlink("a.npy", "link.npy")
    mapped = np.load("a.npy", mmap_mode="r+")
    for operand, out in [("a.npy", "link.npy"), (mapped, "link.npy"), ("link.npy", mapped)]:
        with pytest.raises(ValueError, match="input"):
            matmill.matmul(operand, a, out=out)
    assert_array_equal(np.load("a.npy"), a)


def test_bad_files_raise_ordinary_exceptions(a):
    Path("short.npy").write_bytes(Path("a.npy").read_bytes()[:-1])
    for operand, error in [
        (os.fsdecode(b"missing\xff.npy"), FileNotFoundError),
        ("rows:missing-*.npy", FileNotFoundError),
        ("short.npy", ValueError),
        ("a.npy\0", ValueError),
    ]:
        with pytest.raises(error, match=operand[:5]):
            matmill.open(operand)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        matmill.matmul(a, a.T, out="nowhere/c.npy")
    with pytest.raises(ValueError, match="one matrix"):
        matmill.matmul(np.stack([a, a]), a.T, out="c.npy")
