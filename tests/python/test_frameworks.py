"""The arrays of PyTorch, CuPy and JAX in matmill.matmul."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import matmill

# JAX would otherwise take most of the GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(params=["torch-cpu", "jax-cpu", "torch-gpu", "cupy-gpu", "jax-gpu"])
def library(request):
    """How to make one library's arrays on one device, and to read them back."""
    name, where = request.param.split("-")
    if where == "gpu":
        request.getfixturevalue("gpu")
    module = pytest.importorskip(name, reason=f"{name} is missing")
    if name == "cupy":
        return SimpleNamespace(name=name, put=module.asarray, get=module.asnumpy)
    if name == "torch":
        device = "cuda" if where == "gpu" else "cpu"
        put, get = lambda x: module.tensor(x, device=device), lambda x: x.cpu().numpy()
        return SimpleNamespace(name=name, put=put, get=get)
    device = module.devices(where)[0]
    return SimpleNamespace(name=name, put=lambda x: module.device_put(x, device), get=np.asarray)


def check(library, result, expected):
    model = library.put(np.zeros(1, np.float32))
    assert type(result) is type(model) and result.device == model.device
    assert_array_equal(library.get(result), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.complex64])
def test_the_result_is_of_the_same_kind(library, dtype, whole):
    for left, right in [
        ((33, 17), (17, 9)),
        ((17,), (17,)),
        ((17,), (17,)),
        ((3, 5, 17), (17,)),
        ((3, 5, 17), (3, 17, 2)),
        ((2, 1, 5, 17), (3, 17, 2)),
        ((4, 0), (0, 3)),
        ((0, 3), (3, 4)),
    ]:
        a, b = whole(*left, dtype=dtype), whole(*right, dtype=dtype)
        check(library, matmill.matmul(library.put(a), library.put(b)), np.asarray(a @ b))


def test_results_do_not_share_memory(library):
    one = library.put(np.ones(1, np.float32))
    results = [matmill.matmul(one, one, alpha=alpha) for alpha in (1, 2, 3)]
    assert [library.get(result) for result in results] == [1, 2, 3]


def test_views_and_mixed_types(library, whole):
    a, b = whole(40, 60, dtype=np.float16), whole(20, 30)
    result = matmill.matmul(library.put(a)[1::2, ::2], library.put(b).T, alpha=2)
    check(library, result, 2 * a[1::2, ::2] @ b.T)
    small = library.put(b.astype(np.int8))
    check(library, matmill.matmul(small, small, transpose_b=True), (b @ b.T).astype(np.int32))


def test_with_ndarrays_files_and_budgets(library, whole):
    a, b = whole(300, 200), whole(200, 300)
    np.save("b.npy", b)
    check(library, matmill.matmul(library.put(a), b), a @ b)
    check(library, matmill.matmul(a, library.put(b)), a @ b)
    check(library, matmill.matmul(library.put(a), "b.npy"), a @ b)
    check(library, matmill.matmul(library.put(a), library.put(b), gpu_memory="10MB"), a @ b)
    matmill.matmul(library.put(a), library.put(b), out="c.npy")
    assert_array_equal(np.load("c.npy"), a @ b)


def test_out(library, whole):
    a, b, c = whole(5, 6), whole(6, 7), whole(7, 10)
    out = library.put(c)
    if library.name == "jax":
        with pytest.raises(TypeError, match="cannot be changed"):
            matmill.matmul(library.put(a), library.put(b), out=out[:, :5].T)
        return
    part = out[:, ::2].T
    assert matmill.matmul(library.put(a), library.put(b), out=part, beta=2) is part
    c[:, ::2] = (a @ b).T + 2 * c[:, ::2]
    check(library, out, c)
    with pytest.raises(ValueError, match="shares elements"):
        matmill.matmul(out[:, :7], out[:, :7], out=out[:, 3:])


def test_a_dry_run_never_allocates_the_result(library):
    tall = library.put(np.ones((10**6, 2), np.float32))
    for options in {}, {"top_k": 1024}:
        assert matmill.gram(tall, dry_run=True, **options)["n"] == 10**6


def test_a_dry_run_plans_for_the_results_device(library, reports):
    a = library.put(np.ones((600, 300), np.float32))
    plan = matmill.gram(a, dry_run=True)
    matmill.gram(a, progress=lambda fraction: None)  # So that it is not merely enqueued.
    [report] = reports()
    for field in "device", "blocks", "gpu_bytes_peak", "host_bytes_peak":
        assert plan[field] == report[field]


class Foreign:
    """An array that offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_any_array_with_dlpack(library, whole):
    a, b, out = whole(5, 6), whole(7, 6), np.empty((5, 7), np.float32)
    matmill.matmul(Foreign(library.put(a)), Foreign(library.put(b).T), out=out)
    assert_array_equal(out, a @ b.T)
    check(library, matmill.matmul(library.put(a), Foreign(library.put(b).T)), a @ b.T)


def test_jax_refuses_tracing_and_types_that_it_would_narrow():
    jax = pytest.importorskip("jax", reason="jax is missing")
    x = jax.numpy.ones((2, 2))
    for use in [
        lambda traced: matmill.matmul(traced, x),
        lambda traced: matmill.matmul(x, x, add=traced),
        lambda traced: matmill.matmul(x, x, out=traced),
        matmill.gram,
    ]:
        for transform in jax.jit, jax.jacfwd, jax.jacrev, jax.vmap:
            with pytest.raises(TypeError, match="outside jit"):
                transform(use)(x)
    with pytest.raises(TypeError, match="jax_enable_x64"):
        matmill.matmul(x, np.ones((2, 2)))
    half = x.astype("bfloat16")
    assert matmill.matmul(half, half).dtype == half.dtype


def test_jax_results_stay_on_a_device_that_is_not_the_default():
    pytest.importorskip("jax", reason="jax is missing")
    program = """if True:
        import jax, matmill, numpy as np
        a = np.arange(36, dtype="f4").reshape(4, 3, 3)
        x = jax.device_put(a, jax.devices()[1])
        for result, expected in [
            (matmill.matmul(x, x), a @ a),
            (matmill.matmul(x, x, add=x), a @ a + a),
            (matmill.matmul(x, x, type="f16", out_dtype="f4"), a @ a),
            (matmill.gram(x), a @ a.mT),
            (matmill.gram(x, add=a), a @ a.mT + a),
        ]:
            assert result.device == x.device and np.array_equal(result, expected)
    """
    two = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | two, check=True)


# With an option, a call takes the general path, and otherwise the short cut for plain tensors.
paths = pytest.mark.parametrize("options", [{}, {"precision": "auto"}], ids=["short", "general"])


@pytest.fixture
def tensor(torch, torch_device, whole):
    matmill.matmul(torch.ones(1), torch.ones(1))  # The first call opens the short cut.
    return lambda *shape, **dtype: torch.tensor(whole(*shape, **dtype), device=torch_device)


def test_plain_tensors_take_the_short_cut(torch, tensor, monkeypatch):
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        pytest.skip("this PyTorch lacks DLPack's C exchange interface")
    monkeypatch.delattr("matmill._matmul.Product")
    for a, b in [
        (tensor(9, 8)[2:], tensor(5, 8).T),
        (tensor(3, 4, 5), tensor(5, 6)),
        (tensor(3, 5, 4).mT, tensor(5, 6)),
        (tensor(3, 4, 5), tensor(1, 5, 6).expand(3, 5, 6)),
    ]:
        for dtype in torch.float32, torch.bfloat16, torch.complex128:
            result = matmill.matmul(a.to(dtype), b.to(dtype), alpha=2)
            assert torch.equal(result, (2 * a @ b).to(dtype)) and result.is_contiguous()


@paths
def test_lazy_conjugation_and_negation_are_applied(torch, tensor, options):
    a = tensor(4, 4, dtype=np.complex64)
    for left, right in [(a.mH, a), (a.conj().imag, a.real)]:
        assert torch.equal(matmill.matmul(left, right, **options), left @ right)
    assert torch.equal(matmill.matmul(a.mH, a, host_memory="1GB"), a.mH @ a)


@paths
def test_a_gradient_is_never_lost_in_silence(torch, tensor, options):
    x, weight = tensor(3, 3), torch.nn.Parameter(tensor(3, 3))
    with pytest.raises(ValueError, match=r"matmill\.torch\.matmul"):
        matmill.matmul(x, weight, **options)
    with torch.no_grad():
        assert torch.equal(matmill.matmul(x, weight, **options), x @ weight)
    loss = (x * weight).sum()
    matmill.matmul(tensor(3, 3), tensor(3, 3), out=x, **options)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@paths
def test_bad_tensors_are_refused(torch, tensor, options):
    a = tensor(3, 3)
    for other in a.to_sparse(), a.to("meta"):
        with pytest.raises(ValueError, match="must be dense, in RAM or on a CUDA GPU"):
            matmill.matmul(other, other, **options)
    with pytest.raises(ValueError, match="3 columns meet 2 rows"):
        matmill.matmul(a, a[:2], **options)
    with pytest.raises(ValueError, match="out has shape"):
        matmill.matmul(a, a, out=tensor(3, 4), **options)
    with pytest.raises(ValueError, match="nothing to add"):
        matmill.matmul(a, a, beta=1, **options)


def test_narrow_and_other_types_of_torch(torch, tensor):
    a = tensor(32, 32)
    for dtype, result in [(torch.float8_e4m3fn, torch.bfloat16), (torch.int16, torch.float64)]:
        product = matmill.matmul(a.to(dtype), a.to(dtype))
        assert product.dtype == result and torch.equal(product.float(), a @ a)
    half = a.bfloat16()
    assert torch.equal(matmill.matmul(half, half, out_dtype=torch.float32), a @ a)
