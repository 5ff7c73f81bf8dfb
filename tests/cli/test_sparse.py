"""Sparse matrices, as SciPy and AnnData write them."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse


def drawn(rows, cols, density, dtype=np.float32):
    matrix = scipy.sparse.random(rows, cols, density, random_state=1) * 9
    values = matrix.data.round() - 4
    matrix.data = values + 1j if np.dtype(dtype).kind == "c" else values
    return matrix.astype(dtype)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "i1", "i4", "i8", "?"])
def test_reads_what_save_npz_writes(matmill, layout, dtype, compressed):
    matrix = drawn(310, 270, 0.2, dtype).asformat(layout)
    scipy.sparse.save_npz("a.npz", matrix, compressed)
    np.testing.assert_array_equal(matmill.read("a.npz"), matrix.toarray())
    window = matmill.read("a.npz:rows=7:300,cols=100:", "--type c128")
    np.testing.assert_array_equal(window, matrix.toarray()[7:300, 100:])


def test_repeated_and_unsorted_entries_add_up(matmill):
    parts = np.array([1.0, 2, 4, 8]), np.array([2, 0, 2, 1], np.int64), np.array([0, 3, 3, 4])
    matrix = scipy.sparse.csr_array(parts, (3, 3))
    for layout in matrix, matrix.tocoo():
        scipy.sparse.save_npz("a.npz", layout)
        np.testing.assert_array_equal(matmill.read("a.npz"), [[2, 0, 5], [0, 0, 0], [0, 8, 0]])


@pytest.mark.parametrize("name", ["csr.npz", "csc.npz", "coo.npz", "a.mtx"])
def test_a_verified_product_in_a_small_budget(matmill, name):
    matrix = drawn(5000, 900, 0.02, np.float64)
    if name == "a.mtx":
        scipy.io.mmwrite(name, matrix.tocsc())
    else:
        scipy.sparse.save_npz(name, matrix.asformat(name[:3]))
    matmill(f"gram {name} --transpose-a -o c.npy --host-memory 4MB --device cpu --verify")
    np.testing.assert_array_equal(np.load("c.npy"), (matrix.T @ matrix).toarray())


def test_coordinates_take_no_room_for_their_zeros(matmill):
    side = 10**7
    entries = [3.0, 5.0, 7.0], ([side - 1, 2, side - 2], [side - 2, 2, 0])
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_array(entries, (side, side)))
    corner = matmill.read(f"a.mtx:rows={side - 2}:,cols={side - 2}:")
    np.testing.assert_array_equal(corner, [[0, 0], [3, 0]])


@pytest.mark.parametrize("symmetry", ["symmetric", "skew-symmetric", "hermitian"])
def test_sparse_coordinates_with_a_symmetry(matmill, symmetry):
    lower = scipy.sparse.tril(drawn(200, 200, 0.02, np.complex128), -1)
    upper = {"symmetric": lower.T, "skew-symmetric": -lower.T, "hermitian": lower.T.conj()}
    matrix = lower + upper[symmetry]
    scipy.io.mmwrite("a.mtx", matrix, symmetry=symmetry)
    np.testing.assert_array_equal(matmill.read("a.mtx"), matrix.toarray())


def test_a_threshold_result_is_an_input(matmill):
    matmill("gram normal:40x5 --threshold 1 -o c.npz")
    np.testing.assert_array_equal(matmill.read("c.npz"), scipy.sparse.load_npz("c.npz").toarray())


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"indices": [0, 2]}, "outside its shape"),
        ({"indices": [0, -1]}, "outside its shape"),
        ({"indptr": [0, 2, 1]}, "out of order"),
        ({"indptr": [0, 1, 3]}, "out of range"),
        ({"indptr": [0, 2]}, "do not fit"),
        ({"indices": [0.0, 1.0]}, "not vectors of indices"),
        ({"shape": [2, -2]}, "its shape is"),
        ({"format": b"coo", "row": [0, 2], "col": [0, 0]}, "outside its shape"),
    ],
)
def test_damage_is_refused(matmill, damage, cause):
    sound = {"format": b"csr", "shape": [2, 2], "data": [1.0, 2], "indices": [0, 1]}
    np.savez("a.npz", **sound | {"indptr": [0, 1, 2]} | damage)
    matmill.refuses("convert a.npz c.npy", cause)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
def test_anndata_with_its_labels(matmill, layout, compression):
    anndata = pytest.importorskip("anndata")
    matrix = drawn(30, 20, 0.4)
    data = anndata.AnnData(matrix.toarray() if layout == "dense" else matrix.asformat(layout))
    data.obs_names = [f"célula {i}" for i in range(30)]
    data.var_names = [f"gene{j}" for j in range(20)]
    data.layers["twice"] = 2 * data.X
    data.write_h5ad("a.h5ad", compression=compression)
    np.testing.assert_array_equal(matmill.read("a.h5ad"), matrix.toarray())
    np.testing.assert_array_equal(matmill.read("a.h5ad:layers/twice"), 2 * matrix.toarray())

    row, col, _, *labels = matmill("gram a.h5ad:rows=5: --top-k 1").stdout.split("\n")[1].split(",")
    assert labels == [f'"célula {5 + int(index)}"' for index in (row, col)]
    data[:, ::-1].copy().write_h5ad("b.h5ad")
    matmill.refuses("multiply a.h5ad b.h5ad --transpose-b --quiet", '"gene0" and "gene19"')
    matmill("multiply a.h5ad b.h5ad:labels=no --transpose-b")


def test_a_member_of_a_sparse_file_can_still_be_named(matmill):
    matrix = drawn(9, 9, 0.5).tocsr()
    scipy.sparse.save_npz("a.npz", matrix)
    np.testing.assert_array_equal(matmill.read("a.npz:data"), matrix.data)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("order", ["rows", "columns", "columns at first"])
def test_coordinates_in_any_order(matmill, order, dtype):
    random = np.random.default_rng(2)
    dense = (random.integers(1, 9, (5000, 70)) * (random.random((5000, 70)) < 0.03)).astype(dtype)
    dense *= 1 + 2j if dtype == "c16" else 1
    listed = (scipy.sparse.csr_array if order == "rows" else scipy.sparse.csc_array)(dense).tocoo()
    if order == "columns at first":
        for part in listed.row, listed.col, listed.data:
            part[5000:] = part[:4999:-1].copy()
    scipy.io.mmwrite("a.mtx", listed)
    assert ("by rows" in matmill("info a.mtx").stdout) == (order == "rows")
    np.testing.assert_array_equal(matmill.read("a.mtx", "--host-memory 300kB"), dense)
    np.testing.assert_array_equal(matmill.read("a.mtx:rows=7:4000,cols=9:"), dense[7:4000, 9:])
