"""The CPU's own routes: gemv, syrk, results formed in place, and the passes on real entries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import matmill

STREAMED = {"device": "cpu", "host_memory": "1GB"}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(1, 900), (900, 1), (701, 803), (2100, 2101)])
def test_a_matrix_times_a_vector(whole, shape, dtype, order):
    a = np.asarray(whole(*shape, dtype=dtype), order=order)
    x = whole(shape[1], 3, dtype=dtype)[:, 1]
    out = np.full((shape[0], 2), np.nan, dtype)
    matmill.matmul(a, x, out=out[:, 0], device="cpu")
    assert_array_equal(out[:, 0], a @ x)
    matmill.matmul(x, a.T, out=out[:, 0], alpha=2, beta=3, conjugate_b=True, device="cpu")
    assert_array_equal(out[:, 0], 2 * a.conj() @ x + 3 * a @ x)
    assert np.isnan(out[:, 1]).all()
    assert_array_equal(matmill.matmul(a, x, conjugate_b=True, device="cpu"), a @ x.conj())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("k", [400_000, 2_000_000])
def test_a_long_sum_is_formed_in_runs(k, order):
    a = np.full((9, k), 0.1, "f4", order=order)
    found = matmill.matmul(a, np.ones(k, "f4"), device="cpu")
    assert_allclose(found, k * float(a[0, 0]), rtol=(512 + k / 512) * 2.0**-24)


@pytest.mark.parametrize("order", "CF")
def test_a_zero_in_the_vector_does_not_hide_a_nan(order):
    a = np.ones((40, 50), order=order)
    a[3, 7] = np.nan
    assert list(np.flatnonzero(np.isnan(matmill.matmul(a, np.zeros(50), device="cpu")))) == [3]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "f8"])
@pytest.mark.parametrize("host_memory", ["1GB", "600kB"])
def test_a_gram_matrix_into_part_of_an_array(whole, host_memory, dtype, order):
    a = np.asarray(whole(301, 1100, dtype=dtype), order=order)
    expected = a.astype(float) @ a.T
    for out_order in "CF":
        around = np.full((303, 305), 7, "f8" if dtype == "f8" else "f4", order=out_order)
        out = around[1:-1, 2:-2]
        matmill.gram(a, out=out, device="cpu", host_memory=host_memory)
        assert_array_equal(out, expected)
        out[0] = 1
        before = out.copy()
        matmill.gram(a, out=out, beta=2, device="cpu", host_memory=host_memory)
        assert_array_equal(out, expected + 2 * before)
        out[:] = 7
        assert (around == 7).all()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("normalize", ["cosine", "correlation"])
def test_lines_whose_parts_have_any_scale(normalize, order):
    random = np.random.default_rng(1)
    a = random.standard_normal((290, 777)) + 3
    a[::3, :300] = 0
    a[1::3, 500:] *= 1e-30
    a[::5] *= 1e-270
    a[1::5] *= 1e300
    a[2::5] *= 2.0 ** random.integers(-420, -330, (58, 1))
    unit = a / abs(a).max(axis=1, keepdims=True)
    unit -= unit.mean(axis=1, keepdims=True) * (normalize == "correlation")
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    found = matmill.gram(np.asarray(a, order=order), normalize=normalize, **STREAMED)
    assert_allclose(found, unit @ unit.T, rtol=0, atol=1e-13)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("missing", [-9, np.nan])
def test_missing_entries_in_long_lines(missing, order):
    random = np.random.default_rng(1)
    a = random.standard_normal((333, 555)) + 100
    gaps = random.random(a.shape) < 0.1
    gaps[:70, 5] = gaps[9, :290] = True
    masked = np.ma.array(a, mask=gaps)
    z = ((masked - masked.mean(axis=0)).filled(0)).copy()
    z /= z.std(axis=0)
    given = np.asarray(masked.filled(missing), order=order)
    found = matmill.gram(given, standardize_features=True, missing=missing, **STREAMED)
    assert_allclose(found, z @ z.T, rtol=0, atol=1e-9)


def test_narrow_arrays_that_are_used_where_they_lie_still_get_workspace():
    a = np.ones((600, 600), np.int8)
    assert matmill.matmul(a, a, device="cpu", dry_run=True)["host_bytes_peak"] > a.size
