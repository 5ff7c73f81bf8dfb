"""Grouped, block-scaled and batch-invariant products, in matmill.matmul and matmill.torch."""

import functools
import importlib
import itertools
import runpy
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import matmill

ENDS = [2, 2, 7, 9]
SHAPES = {"m": ((11, 3), (4, 3, 5)), "n": ((4, 5, 3), (3, 11)), "k": ((5, 11), (11, 3))}


def looped(a, b, ends, xp):
    """A product for each group, and zeros for what lies past the last."""
    spans = [slice(*pair) for pair in itertools.pairwise([0, *ends])]
    if a.ndim == b.ndim:
        return xp.stack([a[:, span] @ b[span] for span in spans])
    if a.ndim == 3:
        return looped(b.swapaxes(-1, -2), a.swapaxes(-1, -2), ends, xp).T
    parts = [a[span] @ matrix for span, matrix in zip(spans, b, strict=True)]
    return xp.concatenate([*parts, 0 * (a[ends[-1] :] @ b[0])])


def blocks(scale, shape):
    """Each scale at every entry that it covers."""
    for axis in -2, -1:
        count, length = scale.shape[axis], shape[axis]
        index = np.arange(length) // (1 if count == length else 128 if count > 1 else length)
        scale = scale[..., index, :] if axis == -2 else scale[..., index]
    return scale


@pytest.fixture
def operators(torch):
    return importlib.import_module("matmill.torch")


@pytest.fixture
def normal(torch, torch_device):
    torch.manual_seed(0)
    return lambda *shape, dtype=torch.float64: (
        torch.randn(shape, device=torch_device).to(dtype).requires_grad_()
    )


@pytest.mark.parametrize("axis", SHAPES)
def test_groups_of_numpys_arrays(whole, axis):
    a, b = (whole(*shape) for shape in SHAPES[axis])
    expected = looped(a, b, ENDS, np)
    for offsets in ENDS, np.array(ENDS, np.int32), np.repeat(ENDS, 2)[::2], [2, -5, 7, 9]:
        np.testing.assert_array_equal(matmill.matmul(a, b, offsets=offsets), expected)
    out = np.ones_like(expected)
    turned = b.swapaxes(-1, -2).copy()
    result = matmill.matmul(a, turned, offsets=ENDS, transpose_b=True, out=out, alpha=2, beta=3)
    assert result is out
    np.testing.assert_array_equal(out, 2 * expected + 3)


@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [((130, 3), (3, 2)), ((2, 3), (3, 140)), ((130, 1), (2, 3, 2)), ((1, 1), (1, 140))],
)
def test_scales_of_numpys_arrays(whole, of_a, of_b):
    a, b = whole(130, 300), whole(2, 300, 140)
    x, y = 2.0 ** whole(*of_a), 2.0 ** whole(*of_b)
    narrow = a.astype(ml_dtypes.float8_e4m3fn), b.astype(ml_dtypes.float8_e4m3fn)
    scaled = a * blocks(x, a.shape), b * blocks(y, b.shape)
    multiply = functools.partial(matmill.matmul, *narrow, scale_a=x, scale_b=y, out_dtype="f32")
    np.testing.assert_array_equal(multiply(), scaled[0] @ scaled[1])
    np.testing.assert_array_equal(multiply(offsets=[9, 130]), looped(*scaled, [9, 130], np))


def test_scales_as_numbers_and_vectors(whole):
    a, b = whole(3, 4, dtype=np.int8), whole(4, 3, dtype=np.int8)
    result = matmill.matmul(a, b, scale_a=[1, 2, 4], scale_b=0.5)
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, (a @ b) * [[0.5], [1], [2]])
    np.testing.assert_array_equal(matmill.matmul(a, b, scale_b=[1, 2, 4]), (a @ b) * [1, 2, 4])


def test_a_long_sum_of_int8_does_not_wrap_when_it_is_scaled():
    a = np.full((1, 200_000), -128, np.int8)
    assert matmill.matmul(a, a.T, scale_a=[0.5]) == 2**13 * 200_000


def test_a_row_of_numpys_keeps_its_bits():
    a, b = np.random.default_rng(1).standard_normal((2, 200, 200), np.float32)
    whole = matmill.matmul(a, b, batch_invariant=True)
    np.testing.assert_allclose(whole, a @ b, atol=1e-4)
    for rows in 5, slice(5, 6), slice(3, 70):
        np.testing.assert_array_equal(matmill.matmul(a[rows], b, batch_invariant=True), whole[rows])
    batched = matmill.matmul(a.reshape(4, 50, 200), b, batch_invariant=True)
    np.testing.assert_array_equal(batched.reshape(whole.shape), whole)


def test_bad_arguments(whole):
    a, b = whole(11, 3), whole(4, 3, 5)
    np.save("a.npy", a)
    for error, cause, operands, options in [
        (ValueError, "3 ends for those 4 groups", (a, b), {"offsets": [1, 2, 3]}),
        (ValueError, "one has two axes", (b, b), {"offsets": ENDS}),
        (ValueError, "each group's end", (a, b), {"offsets": [ENDS]}),
        (TypeError, "int32 or int64", (a, b), {"offsets": np.array(ENDS, float)}),
        (TypeError, "int32 or int64", (a, b), {"offsets": np.array(ENDS, np.uint8)}),
        (TypeError, "for 8-bit inputs", (a, b), {"scale_a": 2}),
        (TypeError, "in memory", ("a.npy", b), {"offsets": ENDS}),
        (TypeError, "integers exact", (a.astype(int), b.astype(int)), {"offsets": ENDS}),
        (ValueError, "does not go with top_k", (a, b[0]), {"batch_invariant": True, "top_k": 1}),
        (ValueError, "devices differ", (a, b), {"offsets": ENDS, "device": 0}),
        (ValueError, r"result is \(11, 5\)", (a, b), {"offsets": ENDS, "out": whole(5, 11)}),
    ]:
        with pytest.raises(error, match=cause):
            matmill.matmul(*operands, **options)
    with pytest.raises(TypeError, match="no option of gram"):
        matmill.gram(a, batch_invariant=True)


@pytest.mark.parametrize("axis", SHAPES)
def test_derivatives_of_groups(torch, operators, normal, axis):
    a, b = (normal(*shape) for shape in SHAPES[axis])
    multiply = functools.partial(operators.matmul, offsets=torch.tensor(ENDS, device=a.device))
    torch.testing.assert_close(multiply(a, b), looped(a, b, ENDS, torch))
    torch.testing.assert_close(matmill.matmul(a.detach(), b.detach(), offsets=ENDS), multiply(a, b))
    assert torch.autograd.gradcheck(multiply, (a, b), check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(multiply, (a, b), fast_mode=True)
    mapped = torch.vmap(multiply, (0, None))(torch.stack([a, 2 * a]), b)
    torch.testing.assert_close(mapped[1], 2 * multiply(a, b))


@pytest.mark.parametrize("bias_shape", [(4, 5), (5,)])
def test_experts_have_their_own_biases(torch, operators, normal, bias_shape):
    x, weight, bias = inputs = normal(9, 3), normal(4, 5, 3), normal(*bias_shape)
    offsets = torch.tensor(ENDS, dtype=torch.int32, device=x.device)
    layer = functools.partial(operators.linear, activation="relu", offsets=offsets)
    added = bias.expand(4, 5)[[0, 0, 2, 2, 2, 2, 2, 3, 3]]
    torch.testing.assert_close(layer(*inputs), (looped(x, weight.mT, ENDS, torch) + added).relu())
    assert torch.autograd.gradcheck(layer, inputs, check_forward_ad=True, fast_mode=True)


def test_the_gradient_of_experts_biases_is_the_same_in_every_run(torch, operators, normal):
    x, weight, bias, grad = (
        normal(*shape, dtype=torch.float32)
        for shape in [(6000, 8), (3, 40, 8), (3, 40), (6000, 40)]
    )
    offsets = torch.tensor([1000, 1000, 6000], device=x.device)
    result = operators.linear(x, weight, bias, offsets=offsets)
    first, *others = (
        torch.autograd.grad(result, bias, grad, retain_graph=True)[0] for _ in range(5)
    )
    expected = torch.stack([part.double().sum(0) for part in grad.split([1000, 0, 5000])])
    torch.testing.assert_close(first.double(), expected, rtol=0, atol=1e-3)
    assert all(torch.equal(first, other) for other in others)


@pytest.mark.parametrize(
    ("shapes", "ends"),
    [
        (((130, 300), (300, 140), (130, 3), (3, 2)), None),
        (((2, 130, 300), (300, 140), (2, 2, 3), (3, 140)), None),
        (((130, 300), (2, 300, 140), (130, 3), (2, 3, 2)), [9, 130]),
        (((130, 300), (2, 300, 140), (130, 1), (2, 1, 140)), [9, 130]),
        (((130, 300), (300, 140), (130, 3), (3, 140)), [131, 300]),
    ],
)
def test_derivatives_of_scales(torch, operators, normal, shapes, ends):
    a, b = ((2 * normal(*x)).round().to(torch.float8_e4m3fn).detach() for x in shapes[:2])
    x, y = (normal(*shape, dtype=torch.float32) for shape in shapes[2:])
    offsets = ends and torch.tensor(ends, device=a.device)

    def ours(x, y, a=a):
        options = {"offsets": offsets, "out_dtype": torch.float32}
        return operators.matmul(a, b, scale_a=x, scale_b=y, **options)

    def theirs(x, y, a=a):
        scaled = a.double() * blocks(x, a.shape), b.double() * blocks(y, b.shape)
        return (looped(*scaled, ends, torch) if ends else scaled[0] @ scaled[1]).float()

    def assert_close(found, expected, share=1e-5):
        assert (
            found.float() - expected.float()
        ).abs().max() <= share * expected.float().abs().max()

    a.requires_grad_()
    results = ours(x, y), theirs(x, y)
    assert_close(*results)
    weights = torch.randn_like(results[0]) / 16  # So that the gradient of a fits fp8.
    found, expected = (torch.autograd.grad(z, (x, y, a), weights) for z in results)
    # The last is rounded to fp8, where a tie can go either way.
    for pair in zip(found, expected, (1e-5, 1e-5, 1 / 8), strict=True):
        assert_close(*pair)
    tangents = torch.randn_like(x), torch.randn_like(y)
    assert_close(*(torch.func.jvp(f, (x, y), tangents)[1] for f in (ours, theirs)))


def test_linear_tells_blocks_from_rows(torch, operators, normal):
    # These 256 scales are as many as the rows.
    x, weight = (normal(rows, 16384).round().to(torch.float8_e4m3fn) for rows in (6, 256))
    of_x, of_weight = (2 ** normal(rows, 128).round().float() for rows in (6, 2))
    options = {"scale_b": of_weight, "out_dtype": torch.float32}
    result = operators.linear(x.view(2, 3, -1), weight, scale_a=of_x.view(2, 3, -1), **options)
    scaled = (z.double() * blocks(s, z.shape) for z, s in ((x, of_x), (weight, of_weight)))
    expected = torch.nn.functional.linear(*scaled).float().view(2, 3, -1)
    torch.testing.assert_close(result, expected, atol=0.01, rtol=0)
    with pytest.raises(ValueError, match="could be for 128 rows"):
        operators.linear(x, weight[:128], scale_b=of_weight[:1])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_a_row_and_its_gradient_keep_their_bits(torch, operators, normal, dtype):
    x, weight, bias = (
        normal(*s, dtype=getattr(torch, dtype)) for s in ((300, 520), (200, 520), (200,))
    )
    found = []
    for rows in 1, 7, 300:
        y = operators.linear(x[:rows], weight, bias, batch_invariant=True)
        found.append(torch.cat([y[0], torch.autograd.grad(y, x, y)[0][0]]))
    assert found[0].equal(found[1]) and found[0].equal(found[2])


def test_they_compile_to_one_graph(torch, operators, normal, torch_device):
    def layer(x, weight, scale, offsets):
        y = operators.linear(x, weight, offsets=offsets, batch_invariant=True)
        narrow = (z.detach().to(torch.float8_e4m3fn) for z in (x, weight))
        return y + operators.linear(*narrow, offsets=offsets, scale_b=scale, out_dtype=y.dtype)

    torch.compiler.reset()
    backend = "inductor" if torch_device.type == "cuda" else "aot_eager"
    compiled = torch.compile(layer, fullgraph=True, backend=backend)
    inputs = [normal(*shape, dtype=torch.float32) for shape in ((9, 200), (4, 6, 200), (4, 1, 2))]
    for ends, stance in (ENDS, "default"), ([0, 5, 5, 8], "fail_on_recompile"):
        offsets = torch.tensor(ends, device=torch_device)
        with torch.compiler.set_stance(stance):
            results = compiled(*inputs, offsets), layer(*inputs, offsets)
        torch.testing.assert_close(*results)
        found, expected = (torch.autograd.grad(y.sum(), inputs) for y in results)
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)


def test_a_graph_replays_other_groups(torch, operators, cuda):
    a, b = (torch.randint(-2, 3, s, device="cuda").bfloat16() for s in ((700, 72), (4, 72, 264)))
    offsets = torch.tensor([1, 2, 3, 700], dtype=torch.int32, device="cuda")
    graph = cuda.CUDAGraph()
    with cuda.graph(graph):
        results = matmill.matmul(a, b, offsets=offsets), operators.matmul(a.T, a, offsets=offsets)
    for ends in [300, 300, 555, 700], [0, 129, 130, 600]:
        offsets.copy_(torch.tensor(ends))
        graph.replay()
        for result, (x, y) in zip(results, ((a, b), (a.T, a)), strict=True):
            assert result.equal(looped(x.double(), y.double(), ends, torch).bfloat16())


def test_the_example_learns(torch_device, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", "--tokens=256", "--width=32", f"--device={torch_device}"])
    runpy.run_path(
        str(Path(__file__).parents[2] / "examples/mixture_of_experts.py"), None, "__main__"
    )
    first, last = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert last < 0.7 * first
