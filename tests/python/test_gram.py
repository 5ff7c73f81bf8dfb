"""matmill.gram, the options that centre and scale, and their examples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_package import ROOT, python

import matmill


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.complex64])
def test_any_shape_that_matmul_takes(device, whole, dtype):
    for shape in (40, 30), (2, 3, 5, 4), (1, 9), (4, 0), (0, 4):
        a = whole(*shape, dtype=dtype)
        turned = a.swapaxes(-1, -2)
        assert_array_equal(matmill.gram(a, device=device), a @ turned.conj(), strict=True)
        assert_array_equal(matmill.gram(a, transpose_a=True, device=device), turned @ a.conj())
    vector = whole(9, dtype=dtype)
    assert matmill.gram(vector, device=device) == np.vdot(vector, vector)
    same = np.broadcast_to(whole(1, 4, dtype=dtype), (3, 1, 4))
    assert_array_equal(matmill.gram(same, device=device), same @ same.swapaxes(1, 2).conj())


def test_files_out_and_add(device, whole):
    a, c = whole(30, 20), whole(30, 30)
    np.save("a.npy", a)
    stored = matmill.gram("a.npy", out="g.npy", add=c, device=device, verify=True)
    assert_array_equal(np.asarray(stored), a @ a.T + c)
    assert_array_equal(matmill.gram(matmill.open("a.npy").T, device=device), a.T @ a)
    wanted = 2 * a @ a.T - c
    assert matmill.gram(a, out=c, alpha=2, beta=-1, device=device) is c
    assert_array_equal(c, wanted)
    assert matmill.gram("a.npy", dry_run=True)["read_bytes"] == a.nbytes


def test_a_tensor_gives_a_tensor_on_its_device(torch, torch_device, whole):
    for rows in 40, 41, 1600:
        a = torch.from_numpy(whole(rows, 160)).to(torch_device)
        assert torch.equal(matmill.gram(a), a @ a.T)
    assert torch.allclose(matmill.gram(a, normalize="correlation"), torch.corrcoef(a), atol=1e-5)


@pytest.mark.parametrize(("dtype", "result"), [("i1", "f4"), ("f2", "f2"), ("i2", "f8")])
def test_normalized_types(device, whole, dtype, result):
    a = whole(20, 300, dtype=dtype)
    c = matmill.gram(a, normalize="correlation", device=device)
    assert c.dtype == result
    assert_allclose(c, np.corrcoef(a.astype(float)), atol=8 * np.finfo(result).eps)


def test_matmul_normalizes_too_and_warns(device):
    queries, corpus = np.array([[3.0, 4.0]]), np.array([[2.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
    with pytest.warns(RuntimeWarning, match="column 1 of B is zero") as caught:
        c = matmill.matmul(queries, corpus, normalize="cosine", device=device)
    assert_allclose(c, [[0.6, np.nan, -0.8]])
    assert caught[0].filename == __file__


def test_wrong_options(whole):
    a = whole(3, 3)
    with pytest.raises(ValueError, match="normalize is 'l2'"):
        matmill.gram(a, normalize="l2")
    with pytest.raises(ValueError, match="gram's input"):
        matmill.matmul(a, a, missing=0)
    with pytest.raises(TypeError, match="transpose_b"):
        matmill.gram(a, transpose_b=True)


def test_the_correlation_example():
    a = np.random.default_rng(0).standard_normal((400, 700), np.float32)
    a[:, 321] += 3 * a[:, 0]
    np.save("a.npy", a)
    example = ROOT / "examples/correlation.py"
    printed = python(example, "a.npy", "c.npy", "--columns", "--host-memory", "1MB")
    assert "closest to 321" in printed
    assert_allclose(np.load("c.npy"), np.corrcoef(a.T), atol=1e-6)


def test_the_kinship_example():
    generator = np.random.default_rng(0)
    alleles = generator.random((2, 100, 5000)) < generator.uniform(0.1, 0.9, 5000)
    alleles[0, 70] = alleles[1, 12]  # A parent and a child.
    genotypes = alleles.sum(0, dtype=np.int8)
    genotypes[generator.random(genotypes.shape) < 0.02] = -1
    np.save("g.npy", genotypes)
    parent, child, kinship = python(
        ROOT / "examples/kinship.py", "g.npy", "k.npy", "--missing", "-1"
    ).split()
    assert (parent, child) == ("12", "70")
    assert float(kinship) == pytest.approx(0.5, abs=0.06)
