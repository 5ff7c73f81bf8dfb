"""--missing with --normalize, against pandas and against each pair taken by itself."""

import numpy as np
import pandas as pd
import pytest
from test_gram import result, tight

GOALS = ["center", "cosine", "correlation"]


def with_gaps(rows, cols, share=0.2, seed=1):
    random = np.random.default_rng(seed)
    a = random.normal(size=(rows, cols)) + random.normal(size=cols)
    return np.where(random.random(a.shape) < share, np.nan, a)


def one_by_one(a, b, goal):
    wide = np.clongdouble if np.iscomplexobj(a) else np.longdouble
    c = np.empty((len(a), len(b)), wide)
    for i, row in enumerate(a.astype(wide)):
        shared = ~np.isnan(row) & ~np.isnan(b)
        count = shared.sum(1)
        x, y = np.where(shared, row, 0), np.where(shared, b.astype(wide), 0)
        with np.errstate(all="ignore"):
            if goal != "cosine":
                x, y = (shared * (v - (v.sum(1) / count)[:, None]) for v in (x, y))
            lengths = np.sqrt((abs(x) ** 2).sum(1) * (abs(y) ** 2).sum(1))
            c[i] = (x * y).sum(1) / ((count - 1) / (len(row) - 1) if goal == "center" else lengths)
    return c


def test_it_is_what_pandas_gives(matmill, device):
    frame = pd.DataFrame(with_gaps(40, 300).T).add_prefix("g")
    frame.to_csv("a.csv", index=False)
    job = f"gram a.csv --transpose-a --missing nan --device {device} --verify"
    found = result(matmill, f"{job} --normalize correlation")
    np.testing.assert_allclose(found, frame.corr(), atol=1e-14)
    found = result(matmill, f"{job} --normalize center --alpha 1/299")
    np.testing.assert_allclose(found, frame.cov(), atol=1e-14)


@pytest.mark.parametrize("size", ["900kB", "100MB"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "c16"])
@pytest.mark.parametrize("goal", GOALS)
def test_gram_matrices_and_products_on_any_plan(matmill, device, goal, dtype, size):
    a = with_gaps(150, 200)
    a = (a + 1j * with_gaps(150, 200, 0, 2) if dtype == "c16" else a).astype(dtype)
    np.savez("in.npz", a=np.asfortranarray(a), b=a[:70])
    size = "2MB" if (dtype, size) == ("c16", "900kB") else size
    flags = f"--missing nan --normalize {goal} {tight(device, size)}"
    tolerance = {"rtol": 6e-8 if dtype == "f4" else 0, "atol": 1e-11 if goal == "center" else 1e-14}
    c = result(matmill, f"gram in.npz:a {flags}")
    assert c.dtype == dtype
    np.testing.assert_allclose(c, one_by_one(a, a.conj(), goal), **tolerance)
    np.testing.assert_array_equal(c, c.conj().T)
    assert goal == "center" or (c.diagonal() == 1).all()
    matmill(f"verify --gram in.npz:a c.npy --missing nan --normalize {goal}")
    c = result(matmill, f"multiply in.npz:b in.npz:a --transpose-b {flags}")
    np.testing.assert_allclose(c, one_by_one(a[:70], a, goal), **tolerance)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_many_long_vectors_with_any_share_missing(matmill, device, share):
    a = with_gaps(350, 4200, share)
    np.save("a.npy", a)
    c = result(matmill, f"gram a.npy --missing nan --normalize correlation --device {device}")
    np.testing.assert_allclose(c[::87], one_by_one(a[::87], a, "correlation"), rtol=0, atol=1e-14)


def test_variants_that_agree_where_both_are_called_have_1(matmill, device):
    random = np.random.default_rng(1)
    a = np.tile(random.integers(0, 3, 500, np.int8), (2, 1))
    a[random.random(a.shape) < 0.15] = -1
    np.save("a.npy", a)
    c = result(matmill, f"gram a.npy --missing -1 --normalize correlation --device {device}")
    assert c.dtype == np.float32
    np.testing.assert_array_equal(c, np.ones((2, 2)))


@pytest.mark.parametrize("goal", GOALS[1:])
def test_offsets_outliers_and_any_scale(matmill, device, goal):
    a = with_gaps(12, 400)
    a[0] += 1e9
    a[:, 0] = np.nan
    a[1:3, 0] = 1e15, -1e100
    a[3] *= 1e300
    a[4] *= 1e-300
    np.save("a.npy", a)
    c = result(matmill, f"gram a.npy --missing nan --normalize {goal} --device {device} --verify")
    np.testing.assert_allclose(c, one_by_one(a, a, goal), atol=1e-10)


def test_pairs_without_a_correlation_are_nan_and_are_named(matmill, device):
    a = with_gaps(9, 60, 0)
    a[2, :30], a[5, 30:] = np.nan, np.nan
    a[7, 30:] = 0.1
    a[8] = 3
    np.save("a.npy", a)
    job = f"gram a.npy --missing nan --normalize correlation --device {device} --verify --quiet"
    constant, pairs = matmill(f"{job} -o c.npy").stderr.splitlines()
    assert "row 8 of a.npy is constant" in constant
    assert "row 2 of a.npy and row 5 of a.npy" in pairs and "1 more such pair" in pairs
    np.testing.assert_allclose(np.load("c.npy"), pd.DataFrame(a.T).corr(), atol=1e-13)


def test_sparse_ratings(matmill, device):
    random = np.random.default_rng(1)
    a = np.where(random.random((200, 300)) < 0.1, random.integers(1, 6, (200, 300)) / 10, np.nan)
    np.save("a.npy", a)
    c = result(
        matmill, f"gram a.npy --missing nan --normalize correlation --device {device} --verify"
    )
    np.testing.assert_allclose(c, pd.DataFrame(a.T).corr(), atol=1e-12)


def test_an_infinity_spoils_only_its_vector(matmill, device):
    a = with_gaps(6, 50)
    expected = one_by_one(a, a, "center")
    a[2, 7], expected[2], expected[:, 2] = np.inf, np.nan, np.nan
    np.save("a.npy", a)
    job = f"gram a.npy --missing nan --normalize center --device {device} --verify --quiet -o c.npy"
    assert matmill(job).stderr == ""
    np.testing.assert_allclose(np.load("c.npy"), expected, atol=1e-13)


def test_selections_and_addends(matmill, device):
    a = with_gaps(300, 80).astype(np.float32)
    expected = one_by_one(a, a, "correlation").astype(float)
    np.save("a.npy", a)
    np.save("c0.npy", np.eye(300, k=1))
    job = f"gram a.npy --missing nan --normalize correlation {tight(device, '8MB')} --verify"
    c = result(matmill, f"{job} --alpha 0.1 --add c0.npy")
    np.testing.assert_allclose(c, expected / 10 + np.eye(300, k=1), atol=1e-7)
    assert matmill.json(f"{job} --top-k 3 -o top.npz")[0]["verified"]
    np.fill_diagonal(expected, -1)
    top = np.load("top.npz")
    assert top["values"].dtype == np.float32
    np.testing.assert_array_equal(top["indices"], np.argsort(-expected, 1)[:, :3])


def test_a_wrong_entry_fails_the_check(matmill):
    np.save("a.npy", with_gaps(130, 90))
    flags = "--missing nan --normalize correlation"
    c = result(matmill, f"gram a.npy {flags}")
    for wrong in c[129, 70] + 1e-9, np.nan:
        c[129, 70] = wrong
        np.save("c.npy", c)
        matmill.refuses(f"verify --gram a.npy c.npy {flags}", "row 129, column 70", status=3)


def test_a_check_of_only_some_rows_says_so(matmill):
    np.save("a.npy", with_gaps(1200, 20, 0.05))
    job = "gram a.npy --missing nan --normalize cosine --device cpu --host-memory 6MB --verify"
    done = matmill(f"{job} --json")
    assert '"verified":false' in done.stdout and "of the 1200 rows" in done.stderr


@pytest.mark.parametrize("flags", ["", "--normalize cosine", "--standardize-features", "--kinship"])
@pytest.mark.parametrize("size", ["900kB", "100MB"])
def test_a_code_that_never_occurs_is_reported(matmill, device, flags, size):
    a = np.random.default_rng(1).integers(0, 3, (400, 300), np.int8)
    np.save("a.npy", a)
    job = f"gram a.npy --missing -9 {flags} {tight(device, size)} --quiet -o c.npy"
    assert matmill(job).stderr == "matmill: warning: missing is -9, but no entry has that value\n"
    a[399, 299] = -9
    np.save("a.npy", a)
    assert matmill(job).stderr == ""
