"""top_k and threshold, with the example that uses them."""

import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_package import ROOT, python

import matmill


def top(c, k):
    order = np.argsort(-c, axis=-1, kind="stable")[..., :k]
    return np.take_along_axis(c, order, -1), order


def assert_all_equal(results, expected):
    for result, array in zip(results, expected, strict=True):
        assert_array_equal(result, array, strict=True)


def test_top_k(whole, device):
    a, b = whole(70, 30), whole(30, 900)
    assert_all_equal(matmill.matmul(a, b, top_k=5, device=device, verify=True), top(a @ b, 5))
    halves = (x.astype(np.float16) for x in (a, b))
    assert_all_equal(matmill.matmul(*halves, top_k=5, device=device), top(a @ b, 5))
    c = a @ a.T
    np.fill_diagonal(c, -np.inf)
    assert_all_equal(matmill.gram(a, top_k=3, device=device), top(c, 3))


def test_a_product_with_a_vector_is_ranked_whole(whole):
    a, v = whole(70, 30), whole(30)
    np.save("a.npy", a)
    np.save("v.npy", v)
    for left, right in (a, v), (v, a.T), ("a.npy", "v.npy"), (a, "v.npy"), ("a.npy", v):
        assert_all_equal(matmill.matmul(left, right, top_k=4), top(a @ v, 4))
    assert_all_equal(matmill.matmul(a, v, top_k=4, add=a[:, 0]), top(a @ v + a[:, 0], 4))


@pytest.mark.parametrize(("dtype", "sums"), [(np.float64, np.float64), (np.int8, np.int32)])
@pytest.mark.parametrize("threshold", [0, 20, 10**6])
def test_threshold(whole, device, dtype, sums, threshold):
    a = whole(300, 30, dtype=dtype)
    c = a.astype(sums) @ a.T
    chosen = np.triu(abs(c) >= threshold, 1)
    results = matmill.gram(a, threshold=threshold, absolute=True, device=device)
    assert_all_equal(results, (*np.nonzero(chosen), c[chosen]))


def test_out_is_a_pair_of_arrays_or_a_path(whole):
    a, b = whole(7, 30), whole(30, 90)
    out = np.zeros((7, 2), np.float64), np.zeros((2, 7), np.int64).T[::-1]
    values, indices = matmill.matmul(a, b, top_k=2, out=out)
    assert values is out[0] and indices is out[1]
    assert_all_equal(out, top(a.astype(np.float64) @ b, 2))
    assert matmill.matmul(a, b, top_k=2, out="c.npz") is None
    assert_all_equal(np.load("c.npz").values(), top(a @ b, 2))
    assert matmill.matmul(a, b, threshold=1, dry_run=True)["out_type"] == "f32"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 0}, "from 1 to 4096"),
        ({"top_k": 2**70}, "from 1 to 4096"),
        ({"top_k": 1.5}, "integer"),
        ({"threshold": float("nan")}, "NaN"),
        ({"top_k": 1, "threshold": 1}, "choose one"),
        ({"absolute": True}, "needs top_k or threshold"),
        ({"top_k": 1, "out": np.zeros((3, 3))}, "a pair of arrays"),
        ({"top_k": 1, "out": (np.zeros((3, 2)), np.zeros((3, 1), np.int64))}, "top_k gives"),
        ({"top_k": 1, "out": "c.npy"}, ".npz or .csv"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        matmill.gram(np.ones((3, 2)), **options)


def test_a_batch_is_refused():
    with pytest.raises(ValueError, match="one matrix"):
        matmill.matmul(np.ones((2, 3, 3)), np.ones((3, 3)), top_k=1)


def test_frameworks_get_tensors_on_their_device(torch, torch_device, whole):
    a, b = whole(70, 30), whole(30, 900)
    x, y = (torch.from_numpy(m).to(torch_device, torch.bfloat16) for m in (a, b))
    c = a @ b
    for options, expected in [
        ({"top_k": 5}, top(c, 5)),
        ({"threshold": 20}, (*np.nonzero(c >= 20), c[c >= 20])),
        ({"threshold": 999}, (*np.nonzero(c >= 999), c[c >= 999])),
    ]:
        results = matmill.matmul(x, y, **options)
        assert {result.device for result in results} == {torch_device}
        assert_all_equal((result.cpu().numpy() for result in results), expected)


def test_frameworks_without_64_bits_get_narrow_indices(whole):
    jax = pytest.importorskip("jax")
    a, b = whole(7, 30), whole(30, 90)
    values, indices = matmill.matmul(jax.numpy.asarray(a), b, top_k=2)
    assert isinstance(values, jax.Array) and indices.dtype == np.int32
    assert_array_equal((values, indices), top(a @ b, 2))


@pytest.fixture
def shards():
    """Rows 3, 130 and 299 are near-duplicates, and so are rows 100 and 101."""
    random = np.random.default_rng(0)
    rows = random.standard_normal((300, 64))
    for copy, original in (130, 3), (299, 3), (101, 100):
        rows[copy] = 3 * rows[original] + random.normal(0, 0.1, 64)
    names = ["part-0.npy", "part-2.npy", "part-10.npy"]
    for name, shard in zip(names, np.split(rows.astype(np.float16), [100, 250]), strict=True):
        np.save(name, shard)
    return names


def test_the_example_finds_near_duplicates(shards):
    assert python(ROOT / "examples/near_duplicates.py", *shards).splitlines() == [
        "part-0.npy:3 part-2.npy:30 part-10.npy:49",
        "part-2.npy:0 part-2.npy:1",
    ]


def test_the_benchmark_runs(torch_device):
    flags = f"--device {torch_device.type} --rows 300 --cols 16 --chunk 128 --rounds 1"
    printed = python(ROOT / "bench/top_k.py", *flags.split(), "--types", "float32")
    assert printed.count("recall 1.0000") == 2


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8])
@pytest.mark.parametrize("normalize", ["cosine", "correlation"])
@pytest.mark.parametrize("length", [300, 9000])
def test_equal_vectors_score_exactly_1(device, dtype, normalize, length):
    rng = np.random.default_rng(length)
    x = (20 * rng.standard_normal((200, length))).astype(dtype)
    near = x.copy()
    near[:, ::2] += 1
    corpus = np.asfortranarray(np.concatenate([near, x]))
    # In so little memory, long vectors come in several panels.
    budget = {"host_memory" if device == "cpu" else "gpu_memory": "4MB"}
    options = {"normalize": normalize, "device": device, **budget}
    rows, cols, values = matmill.matmul(x, corpus.T, threshold=1, **options)
    assert (rows.tolist(), cols.tolist()) == ([*range(200)], [*range(200, 400)])
    assert (values == 1).all()
    assert (matmill.matmul(x, corpus.T, top_k=1, **options)[0] == 1).all()
    assert len(matmill.gram(corpus[[200, *range(400)]], threshold=1, **options)[0]) == 1
    whole = matmill.matmul(x, corpus.T, out_dtype="f32", **options)
    assert (np.diagonal(whole, 200) == 1).all() and (np.diagonal(whole) < 1).all()


@pytest.mark.parametrize("normalize", ["cosine", "correlation"])
@pytest.mark.parametrize("length", [300, 9000])
def test_equal_vectors_with_gaps_score_exactly_1(device, normalize, length):
    rng = np.random.default_rng(length)
    x = rng.standard_normal((200, length))
    x[rng.random(x.shape) < 0.1] = np.nan
    near = x + 1e-5 * rng.standard_normal(x.shape)
    corpus = np.asfortranarray(np.concatenate([near, x]))
    budget = {"host_memory" if device == "cpu" else "gpu_memory": "8MB"}
    options = {"normalize": normalize, "missing": np.nan, "device": device, **budget}
    for rows, cols, values in [
        matmill.matmul(x, corpus.T, threshold=1, **options),
        matmill.gram(np.concatenate([x, x, near]), threshold=1, **options),
    ]:
        assert (rows.tolist(), cols.tolist()) == ([*range(200)], [*range(200, 400)])
        assert (values == 1).all()


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("length", [77, 9000])
def test_equal_complex_vectors_score_exactly_1(device, dtype, gaps, length):
    rng = np.random.default_rng(length)
    x = (rng.standard_normal((60, length, 2)) @ [1, 0.02j]).astype(dtype)
    budget = {"host_memory" if device == "cpu" else "gpu_memory": "8MB"}
    options = {"normalize": "correlation", "device": device, **budget}
    if gaps:
        x[rng.random(x.shape) < 0.1] = options["missing"] = np.nan
    both = np.concatenate([x, x.conj()])
    for scores in (
        matmill.gram(both[[*range(60), *range(120)]], **options)[:60, 60:],
        matmill.matmul(x, both.conj().T, **options),
    ):
        assert (np.diagonal(scores) == 1).all()
        with_conjugates = np.diagonal(scores, 60).real
        assert with_conjugates.min() > 0.99 and with_conjugates.max() < 0.9999


@pytest.mark.parametrize("absolute", [False, True])
def test_the_top_4096(device, absolute):
    rng = np.random.default_rng(1)
    a, b = (rng.integers(-9, 10, shape).astype(np.float32) for shape in [(5, 20), (20, 300_000)])
    values, indices = matmill.matmul(a, b, top_k=4096, absolute=absolute, device=device)
    c = a @ b
    assert (indices == np.argsort(-(abs(c) if absolute else c), kind="stable")[:, :4096]).all()
    assert (values == np.take_along_axis(c, indices, 1)).all()


@pytest.mark.parametrize("options", [{"top_k": 7}, {"top_k": 3, "metric": "sqeuclidean"}])
def test_a_few_queries_are_shared_and_resume(device, options, tmp_path):
    rng = np.random.default_rng(2)
    np.save(tmp_path / "a.npy", rng.integers(-3, 4, (3, 64)).astype(np.float32))
    np.save(tmp_path / "b.npy", rng.integers(-3, 4, (64, 200_000)).astype(np.float32))
    files = tmp_path / "a.npy", tmp_path / "b.npy"
    expected = matmill.matmul(*files, device=device, **options)
    options = options | {"host_memory" if device == "cpu" else "gpu_memory": "8MB"}
    shared = matmill.matmul(*files, device=[device, device], verify=True, **options)
    np.testing.assert_array_equal(shared, expected)

    def interrupt(fraction):
        time.sleep(0.06)  # So that the next call is not skipped.
        if fraction > 0.5:
            raise KeyboardInterrupt

    options |= {"device": device, "out": tmp_path / "c.npz"}
    with pytest.raises(KeyboardInterrupt):
        matmill.matmul(*files, progress=interrupt, **options)
    plan = matmill.matmul(*files, dry_run=True, **options)
    assert 0 < plan["blocks_resumed"] < plan["blocks"]
    matmill.matmul(*files, **options)
    with np.load(tmp_path / "c.npz") as stored:
        np.testing.assert_array_equal((stored["values"], stored["indices"]), expected)
