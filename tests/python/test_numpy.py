"""NumPy's arrays, against numpy.matmul."""

import itertools
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from conftest import routes
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_array_equal

import matmill

INPUTS = [np.float64, np.float32, np.float16, np.complex64, np.complex128, np.int8]
OTHERS = [np.bool_, np.uint8, np.int16, np.int32, np.int64, np.uint64, ">f4", ">f8", ">i8"]
EXTENDED = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]

examples = settings(
    max_examples=150,
    deadline=None,
    database=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
shapes = mutually_broadcastable_shapes(
    signature=np.matmul.signature, min_side=0, max_side=4, max_dims=3
)


@st.composite
def arrays(draw, shape, dtype, writable=False):
    """Small integers, with the axes in any order, and each spaced, reversed or repeated."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1, -3, 1 if writable else 0])) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) if steps[axis] else 1 for axis in order]
    generator = np.random.default_rng(draw(st.integers(0, 1000)))
    values = generator.integers(0 if np.dtype(dtype).kind in "ub" else -3, 4, stored)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * generator.integers(-3, 4, stored)
    array = np.asarray(values).astype(dtype).transpose(np.argsort(order))
    array = array[(*(slice(None, None, step or 1) for step in steps), ...)]
    return array if writable else np.broadcast_to(array, shape)


def exact(a, b):
    return np.matmul(a.astype(np.complex128), b.astype(np.complex128))


@routes
@examples
@given(shapes=shapes, dtype=st.sampled_from(INPUTS[:5]), data=st.data())
def test_any_shapes_and_strides_give_what_numpy_does(route, shapes, dtype, data):
    a, b = (data.draw(arrays(shape, dtype)) for shape in shapes.input_shapes)
    result, expected = matmill.matmul(a, b, **route), np.matmul(a, b)
    assert type(result) is type(expected)
    assert_array_equal(result, expected, strict=True)


@routes
@examples
@given(shapes=shapes, data=st.data())
def test_any_two_types_give_the_exact_product(route, shapes, data):
    dtypes = st.sampled_from(INPUTS + OTHERS + EXTENDED)
    a, b = (data.draw(arrays(shape, data.draw(dtypes))) for shape in shapes.input_shapes)
    assert_array_equal(matmill.matmul(a, b, **route).astype(complex), exact(a, b), strict=True)


@routes
@examples
@given(shapes=shapes, dtype=st.sampled_from([*INPUTS[:5], ">f4"]), data=st.data())
def test_out_is_scaled_and_added_with_any_strides(route, shapes, dtype, data):
    a, b = (data.draw(arrays(shape, dtype)) for shape in shapes.input_shapes)
    out = data.draw(arrays(shapes.result_shape, dtype, writable=True))
    expected = 2 * exact(a, b) - 3 * out
    assert matmill.matmul(a, b, out=out, alpha=2, beta=-3, **route) is out
    assert_array_equal(out, expected)


@settings(examples, max_examples=25)
@given(
    sizes=st.tuples(*[st.integers(1, 400)] * 3),
    dtype=st.sampled_from([np.float32, np.float64]),
    order=st.tuples(*[st.sampled_from("CF")] * 2),
)
def test_rounding_stays_within_the_classical_bound(device, sizes, dtype, order):
    m, n, k = sizes
    generator = np.random.default_rng(sizes)
    a = generator.standard_normal((m, k)).astype(dtype, order[0])
    b = generator.standard_normal((k, n)).astype(dtype, order[1])
    result = matmill.matmul(a, b, device=device)
    # In f64 the reference may be as far off as the result.
    bound = k * np.finfo(dtype).eps * (abs(a) @ abs(b))
    assert np.all(abs(result - a.astype(np.float64) @ b.astype(np.float64)) <= bound)


def test_result_types_are_those_that_the_library_gives_files(whole):
    for left, right in itertools.combinations_with_replacement(INPUTS + EXTENDED + OTHERS[1:5], 2):
        a, b = whole(2, 3, dtype=left), whole(3, 2, dtype=right)
        plan = matmill.matmul(a, b, out="c.npy", dry_run=True)
        same = matmill.matmul(a, b, out=matmill.matmul(a, b), dry_run=True)
        assert same["out_type"] == plan["out_type"], (left, right)


@routes
def test_int8_never_wraps_unless_asked(route):
    long = np.full(131_072, -128, np.int8)
    assert matmill.matmul(long[1:], long[1:], **route).dtype == np.int32
    assert matmill.matmul(long, long, **route) == np.int64(2**31)
    assert matmill.matmul(long, long, out_dtype="i32", **route) == -(2**31)
    assert_array_equal(matmill.matmul(long[:1], long[:1], alpha=0.5, **route), np.float32(8192))


@routes
@pytest.mark.parametrize("dtype", [np.int64, np.uint64, ">i8"])
def test_an_integer_that_f64_cannot_hold_is_refused(route, dtype):
    assert matmill.matmul(np.array([2**60], dtype), np.ones(1), **route) == 2.0**60
    with pytest.raises(ValueError, match=f"{2**53 + 1}, which f64 cannot hold"):
        matmill.matmul(np.array([2**53 + 1], dtype), np.ones(1), **route)


@routes
def test_fields_of_packed_records_are_read_and_written(route, whole):
    records = np.zeros((5, 5), [("flag", "u1"), ("x", "f4")])
    out = np.zeros_like(records)
    records["x"] = a = whole(5, 5)
    matmill.matmul(records["x"], records["x"].T, out=out["x"], **route)
    assert_array_equal(out["x"], a @ a.T)
    assert not out["flag"].any()


@routes
def test_blas_rules_hold(route):
    nan = np.full((2, 2), np.nan)
    assert_array_equal(matmill.matmul(np.eye(2), np.eye(2), out=nan.copy(), **route), np.eye(2))
    assert_array_equal(
        matmill.matmul(nan, nan, out=np.full((2, 2), 5.0), alpha=0, beta=2, **route), 10
    )


@routes
def test_operands_broadcast_to_out(route, whole):
    a, b, out = whole(1, 2, 3), whole(3, 4), np.empty((5, 6, 2, 4), np.float32)
    assert_array_equal(matmill.matmul(a, b, out=out, **route), np.matmul(a, b, out=out.copy()))


def test_a_long_batch_is_cut_into_calls(whole):
    a, b = whole(70_000, 2, 2), whole(70_000, 2, 2)
    seen = []
    assert_array_equal(matmill.matmul(a, b, progress=seen.append), a @ b)
    assert seen == [0, 0.5, 1]


def test_options_of_the_command_line(device, whole, reports):
    a, b, c = whole(70, 90), whole(80, 70), whole(90, 80)
    options = {"transpose_a": True, "transpose_b": True, "device": device, "add": c}
    result = matmill.matmul(a, b, type="bf16", out_dtype=np.float32, verify=True, **options)
    assert_array_equal(result, a.T @ b.T + c, strict=True)
    assert_array_equal(matmill.matmul(a, b, beta=0, precision="strict", **options), a.T @ b.T)
    first, second = reports()
    assert (first["type"], first["verified"], second["verified"]) == ("bf16", True, False)
    assert first["device"].startswith("cpu" if device == "cpu" else "gpu 0")


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_a_memmap_is_streamed_inside_the_budgets(device, dtype, whole, reports):
    np.save("a.npy", abs(whole(1500, 2000)).astype(dtype))
    a, b = np.load("a.npy", mmap_mode="r")[::-1, ::2], whole(1000, 8)
    tracemalloc.start()
    result = matmill.matmul(a, b, device=device, gpu_memory="1MB", host_memory=2e6)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert type(result) is np.ndarray
    assert_array_equal(result, a @ b)
    assert peak < a.size
    [report] = reports()
    assert report["gpu_bytes_peak"] <= 1e6 and report["host_bytes_peak"] <= 2e6


def test_several_devices_share_a_product(device, whole, reports):
    a, b = whole(600, 300), whole(300, 500)
    result = matmill.matmul(a, b, device=[device, device], gpu_memory="1MB", host_memory="1MB")
    assert_array_equal(result, a @ b, strict=True)
    assert f"{device},{device}" in reports()[0]["device"]


def test_lists_are_arrays():
    assert_array_equal(matmill.matmul([[1, 2], [3, 4]], (1, 0.5)), [2, 5])


@routes
@pytest.mark.parametrize("shape", [(3, 3), (4, 3, 3), (2, 2, 3, 3)])
def test_an_output_that_overlaps_an_input_is_refused(route, shape, whole):
    a = whole(*shape)
    before = a.copy()
    with pytest.raises(ValueError, match="share"):
        matmill.matmul(a[::-1], whole(*shape), out=a, **route)
    assert_array_equal(a, before)


SQUARE = np.ones((2, 2))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"a": 3.0}, ValueError, "a scalar is no matrix"),
        ({"b": np.ones((3, 2))}, ValueError, r"\(2, 2\) and b has \(3, 2\)"),
        ({"a": np.ones((2, 2, 2)), "b": np.ones((3, 2, 2))}, ValueError, "do not broadcast"),
        ({"a": SQUARE.astype(object)}, TypeError, "cannot multiply object"),
        ({"a": SQUARE.astype(np.longdouble)}, TypeError, "cannot multiply float128"),
        ({"a": None}, TypeError, "cannot multiply object"),
        ({"a": np.ma.masked_equal(np.eye(2), 0)}, ValueError, "masked"),
        ({"out": np.ones((2, 3))}, ValueError, r"out has shape \(2, 3\)"),
        ({"out": np.broadcast_to(SQUARE, (2, 2))}, ValueError, "read-only"),
        ({"out": [[0, 0], [0, 0]]}, TypeError, "out is a list"),
        ({"out": np.ones((2, 2), np.uint8)}, TypeError, "out is uint8"),
        ({"out": np.ones((2, 2)), "out_dtype": "f32"}, ValueError, "out is f64, but"),
        ({"out_dtype": "f128"}, TypeError, "out_dtype is 'f128'"),
        ({"out_dtype": np.int32}, NotImplementedError, "not as i32"),
        ({"beta": 1}, ValueError, "nothing to add"),
        ({"add": np.ones(2)}, ValueError, r"add has shape \(2,\)"),
        ({"alpha": 1j}, ValueError, "the matrices are real"),
        ({"precision": "fast"}, ValueError, "precision is 'fast'"),
        ({"precision": "tf32"}, ValueError, "tf32 is for f32"),
        ({"device": "tpu"}, ValueError, "tpu"),
        ({"device": 99}, RuntimeError, "GPU|CUDA|NVIDIA driver"),
        ({"gpu_memory": "3 apples"}, ValueError, "gpu_memory is '3 apples'"),
        ({"host_memory": -1}, ValueError, "host_memory is '-1'"),
        ({"host_memory": 1, "device": "cpu"}, ValueError, "budget|memory"),
        ({"gpu_memroy": 1}, TypeError, "'gpu_memroy' is no option"),
    ],
    ids=itertools.count(),
)
def test_bad_arguments_raise_ordinary_exceptions(arguments, error, message):
    with pytest.raises(error, match=message):
        matmill.matmul(**{"a": SQUARE, "b": SQUARE, **arguments})
