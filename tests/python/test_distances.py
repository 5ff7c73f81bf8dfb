"""metric=, against SciPy's cdist, with the example that uses it."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_package import ROOT, python

import matmill

cdist = pytest.importorskip("scipy.spatial.distance").cdist

metrics = pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def nearest(c, k):
    order = np.argsort(c, axis=-1, kind="stable")[..., :k]
    return np.take_along_axis(c, order, -1), order


def tight(device, size):
    return {"device": device, "host_memory" if device == "cpu" else "gpu_memory": size}


@metrics
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-6), (np.float64, 1e-14)])
@pytest.mark.parametrize("origin", [0, 1e4])
def test_it_is_what_scipy_gives(device, metric, dtype, error, origin):
    a, b = normal(150, 96, dtype=dtype) + origin, normal(700, 96, seed=1, dtype=dtype) + origin
    b[5::100] = a[:7]
    b[6::100] = np.nextafter(a[:7], np.inf)
    found = matmill.matmul(a, b.T, metric=metric, device=device, verify=True)
    assert found.dtype == dtype
    assert_allclose(found, cdist(a, b, metric), rtol=error, atol=0)
    found = matmill.gram(b, metric=metric, device=device, verify=True)
    assert_array_equal(found, found.T)
    assert_allclose(found, cdist(b, b, metric), rtol=error, atol=0)


@pytest.mark.parametrize("k", [1, 2, 128])
def test_neighbours_far_from_the_origin_and_from_each_other(device, k):
    corpus = normal(3000, k) + np.float32(1e4) * (np.arange(3000, dtype=np.float32)[:, None] % 3)
    queries = corpus[:200] + normal(200, k, seed=1) / 8
    queries[0] = corpus[2999]
    exact = cdist(queries, corpus)
    options = {"metric": "euclidean", "device": device, "verify": True}
    values, indices = matmill.matmul(queries, corpus.T, top_k=10, **options)
    assert_allclose(values, nearest(exact, 10)[0], rtol=4e-6, atol=0)
    assert_allclose(values, np.take_along_axis(exact, indices, 1), rtol=4e-6, atol=0)
    assert values[0, 0] == 0 and not np.signbit(values).any()


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.float16, np.float32])
def test_small_integers_are_exact_and_ties_go_to_the_lower_index(whole, device, dtype):
    a = (whole(200, 12) + 100).astype(dtype)
    exact = cdist(a, a, "sqeuclidean")
    options = {"metric": "sqeuclidean", "device": device, "verify": True}
    assert_array_equal(matmill.gram(a, **options), exact)
    assert_array_equal(matmill.matmul(a, a.T, top_k=9, **options), nearest(exact, 9))
    close = np.triu(exact <= 20, 1)
    assert close.sum() > 100
    assert_array_equal(matmill.gram(a, threshold=20, **options), (*close.nonzero(), exact[close]))
    np.fill_diagonal(exact, np.inf)
    assert_array_equal(matmill.gram(a, top_k=9, **options), nearest(exact, 9))


def test_a_threshold_of_zero_finds_the_equal_rows(device):
    a = normal(500, 300) * 1000
    a[[17, 400]], a[300] = a[3], a[9]
    a[401] = a[3]
    a[401, 299] = np.nextafter(a[3, 299], np.inf)
    rows, cols, values = matmill.gram(a, metric="euclidean", threshold=0, device=device)
    assert (rows.tolist(), cols.tolist()) == ([3, 3, 9, 17], [17, 400, 300, 400])
    assert not values.any()
    assert matmill.gram(a, metric="euclidean", threshold=-1e-60, device=device)[0].size == 0


def test_long_vectors_in_many_panels(device):
    a = normal(40, 60_000) + 50
    a[30] = a[2]
    a[31, :50_000] = a[2, :50_000]
    np.save("a.npy", a)
    options = {"metric": "euclidean", **tight(device, "2MB")}
    assert matmill.gram("a.npy", dry_run=True, **options)["panel_depth"] < 10_000
    assert_allclose(matmill.gram("a.npy", **options), cdist(a, a), rtol=2e-6, atol=0)


@pytest.mark.parametrize("scale", [1e-30, 1e-19, 1e19, 1e30])
def test_squares_may_leave_the_range_of_f32(device, scale):
    a = normal(30, 20) * np.float32(scale)
    found = matmill.gram(a, metric="euclidean", device=device, verify=True)
    assert_allclose(found, cdist(a, a), rtol=2e-6, atol=0)


def test_what_is_not_finite_spoils_only_its_own_vector(device):
    a = normal(9, 5)
    a[:6, 0], a[6:8, 1] = np.nan, np.inf
    b = np.concatenate([a, normal(4, 5, seed=1)])
    options = {"metric": "euclidean", "device": device, "verify": True}
    assert_allclose(matmill.matmul(a, b.T, **options), cdist(a, b), rtol=2e-6)
    values, indices = matmill.matmul(a, b.T, top_k=8, **options)
    assert (indices[:6] == -1).all() and indices[8, 0] == 8
    assert indices[8, 5:].tolist() == [6, 7, -1] and values[8, 5] == np.inf


def test_an_overflow_is_reported():
    a = np.array([[300], [-300]], np.float16)
    with pytest.warns(RuntimeWarning, match="2 entries of the result overflowed f16"):
        matmill.gram(a, metric="sqeuclidean")
    assert matmill.gram(a, metric="sqeuclidean", top_k=1)[0].tolist() == [[360_000], [360_000]]


def test_alpha_and_the_addend_come_before_the_selection(whole, device):
    a, b, add = whole(20, 6), whole(50, 6), whole(20, 50)
    exact = -2 * cdist(a, b, "sqeuclidean") + 3 * add
    options = {"metric": "sqeuclidean", "alpha": -2, "beta": 3, "device": device, "verify": True}
    assert_array_equal(matmill.matmul(a, b.T, add=add, **options), exact)
    assert_array_equal(matmill.matmul(a, b.T, add=add, top_k=4, **options), nearest(exact, 4))
    assert_array_equal(matmill.matmul(a, b.T, out=add, **options | {"verify": False}), exact)


def test_vectors_batches_strides_and_empty_shapes(whole):
    a, b = whole(3, 7, 10), whole(8, 20)[:, ::2]
    exact = np.stack([cdist(x, b, "sqeuclidean") for x in a])
    options = {"metric": "sqeuclidean"}
    assert_array_equal(matmill.matmul(a, b.T, **options), exact)
    assert_array_equal(matmill.matmul(a[0, ::-1, ::-1], b.T[::-1], **options), exact[0, ::-1])
    assert_array_equal(matmill.matmul(b, a[0, 0], **options), exact[0, 0])
    assert_array_equal(matmill.matmul(b, a[0, 0], top_k=2, **options), nearest(exact[0, 0], 2))
    assert matmill.matmul(a[0, 0], b[0], **options) == exact[0, 0, 0]
    assert_array_equal(matmill.gram(a, **options), [cdist(x, x, "sqeuclidean") for x in a])
    assert_array_equal(matmill.gram(b[:, :0], **options), np.zeros((8, 8)))
    assert matmill.matmul(a[0, :0], b.T, **options).shape == (0, 8)


def test_tensors(torch, torch_device):
    a, b = (torch.from_numpy(normal(n, 24, seed=n) + 100).to(torch_device) for n in (50, 400))
    exact = torch.cdist(a.double(), b.double())
    values, indices = matmill.matmul(a, b.T, metric="euclidean", top_k=3)
    assert values.device == a.device
    torch.testing.assert_close(values, exact.topk(3, largest=False).values.float())
    torch.testing.assert_close(values, exact.gather(1, indices).float())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "cosine"}, 'pass normalize="cosine"'),
        ({"metric": "l1"}, "must be one of"),
        ({"normalize": "center"}, "leave out normalize"),
        ({"missing": 0}, "and missing"),
        ({"kinship": True}, "kinship"),
        ({"top_k": 1, "absolute": True}, "leave out absolute"),
        ({"type": "c64"}, "needs real entries"),
        ({"type": "i8", "out_dtype": "i32"}, "distances are not exact"),
    ],
)
def test_refusals(whole, options, message):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        matmill.gram(whole(4, 3), **{"metric": "euclidean", **options})


@pytest.fixture
def blobs():
    """Of each point in points.npy, which of five it is near."""
    truth = np.random.default_rng(0).integers(0, 5, 40_000)
    np.save("points.npy", 1e4 + 20 * normal(5, 64, seed=1)[truth] + normal(len(truth), 64))
    return truth


def test_the_example_clusters_a_file_larger_than_its_budget(blobs):
    assert Path("points.npy").stat().st_size > 10e6
    python(ROOT / "examples/k_means.py", "points.npy", "5", "-o", "c.npz", "--host-memory", "4MB")
    result = np.load("c.npz")
    labels, points = result["labels"], np.load("points.npy").astype(np.float64)
    assert len(set(zip(blobs, labels, strict=True))) == len(set(labels)) == 5
    means = [points[labels == label].mean(0) for label in range(5)]
    assert_allclose(result["centres"], means, rtol=0, atol=1e-6)


def test_the_benchmark_runs():
    assert python(ROOT / "bench/distances.py", "--scale", "0.01", "--rounds", "1").count("|") > 20
