"""matmill.torch: values, gradients, torch.compile and CUDA graphs."""

import functools
import importlib

import pytest

import matmill

torch = pytest.importorskip("torch", reason="PyTorch is missing; `make test-all` installs it")
importlib.import_module("matmill.torch")
F = torch.nn.functional
ACTIVATIONS = {
    None: lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
}


@pytest.fixture
def normal(torch_device):
    torch.manual_seed(0)
    return lambda *shape, dtype=torch.float64: torch.randn(
        shape, dtype=dtype, device=torch_device, requires_grad=True
    )


def assert_same_gradients(result, expected, inputs):
    torch.testing.assert_close(result, expected)
    weights = (2 * torch.randn_like(expected.real)).round().to(expected.dtype)
    if expected.is_complex():
        weights = weights * (1 + 2j)
    ours, theirs = (torch.autograd.grad(y, inputs, weights) for y in (result, expected))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((4, 3), (3, 5)),
        ((3,), (3,)),
        ((3,), (2, 3, 5)),
        ((2, 4, 3), (3,)),
        ((2, 4, 3), (3, 5)),
        ((2, 1, 4, 3), (3, 3, 5)),
        ((2, 0, 3), (3, 5)),
        ((0, 2, 3), (3, 5)),
        ((4, 0), (0, 5)),
    ],
)
def test_matmul_and_its_gradients(normal, left, right, dtype):
    a, b = normal(*left, dtype=dtype), normal(*right, dtype=dtype)
    assert_same_gradients(matmill.torch.matmul(a, b), a @ b, (a, b))


def test_second_derivatives(normal):
    assert torch.autograd.gradgradcheck(matmill.torch.matmul, (normal(2, 2, 3), normal(3, 2)))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("shape", [(6,), (5, 6), (2, 5, 6)])
def test_linear_and_its_gradients(normal, activation, shape):
    inputs = normal(*shape), normal(7, 6), normal(7)
    expected = ACTIVATIONS[activation](F.linear(*inputs))
    with torch.no_grad():
        torch.testing.assert_close(matmill.torch.linear(*inputs, activation=activation), expected)
    assert_same_gradients(matmill.torch.linear(*inputs, activation=activation), expected, inputs)


@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn])
def test_eight_bit_inputs_are_scaled(normal, torch_device, dtype):
    x, w = (
        torch.randint(-3, 4, shape, device=torch_device).float() for shape in [(2, 8, 32), (16, 32)]
    )
    # With whole numbers every sum is exact.
    rows, cols, bias = ((2 * normal(*shape)).round().float() for shape in [(2, 8, 1), (16,), (16,)])
    narrow = x.to(dtype), w.to(dtype)
    result = matmill.torch.linear(
        *narrow, bias, scale_a=rows, scale_b=cols, out_dtype=torch.float32
    )
    assert_same_gradients(result, F.linear(x, w) * rows * cols + bias, (rows, cols, bias))

    halved = matmill.torch.linear(*narrow, scale_a=0.5)
    assert halved.dtype == (torch.float32 if dtype == torch.int8 else torch.bfloat16)
    assert torch.equal(halved.float(), F.linear(x, w) / 2)
    plain = matmill.torch.linear(*narrow)
    assert plain.dtype == (torch.int32 if dtype == torch.int8 else torch.bfloat16)


def test_autocast(normal, torch_device):
    x, w, bias = (normal(*shape, dtype=torch.float32) for shape in [(4, 8), (3, 8), (3,)])
    with torch.autocast(torch_device.type, torch.bfloat16):
        result = matmill.torch.linear(x, w, bias)
    expected = F.linear(x.bfloat16().double(), w.bfloat16().double(), bias.double()).bfloat16()
    assert_same_gradients(result, expected, (bias,))


def through_the_operator(function, *arguments, **options):
    with torch.autograd.profiler.profile() as profile:
        result = function(*arguments, **options)
    assert "matmill::gemm" in [event.name for event in profile.function_events]
    return result


@pytest.mark.parametrize("activation", [None, "relu", "silu"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("view", "passes_by"),
    [
        (lambda x: x, True),
        (lambda x: x[0, 0, 0], True),
        (lambda x: x[:, :, -1:], True),
        (lambda x: x[:, None, 1, 2], True),
        (lambda x: x[0, 0].mT, True),
        (lambda x: x[0, 0, :1].expand(4, -1), True),
        (lambda x: x[:, :2], False),
        (lambda x: x.mT, False),
        (lambda x: x[:0], False),
    ],
)
def test_the_short_cut_gives_what_the_operator_does(normal, activation, dtype, view, passes_by):
    inputs = [normal(*shape, dtype=dtype) for shape in [(2, 3, 6, 6), (7, 6), (14,)]]
    x, weight, bias = view(inputs[0]), inputs[1], inputs[2][::2]
    result = matmill.torch.linear(x, weight, bias, activation=activation)
    expected = through_the_operator(matmill.torch.linear, x, weight, bias, activation=activation)
    if not activation:
        assert ("Formed" in result.grad_fn.name()) == passes_by
    assert result.stride() == expected.stride()
    assert_same_gradients(result, expected, inputs)


@pytest.mark.parametrize("wanted", range(3))
def test_any_one_input_of_linear_may_want_derivatives(normal, wanted):
    inputs = [x.detach() for x in (normal(2, 2, 3), normal(4, 3), normal(4))]
    inputs[wanted].requires_grad_()
    for activation in None, "relu", "gelu":
        linear = functools.partial(matmill.torch.linear, activation=activation)
        assert torch.autograd.gradcheck(linear, inputs)
        assert torch.autograd.gradgradcheck(linear, inputs)


def test_autograd_sees_changes_in_place(normal):
    x, weight = normal(3, 4) * 1, normal(5, 4)
    assert_same_gradients(
        matmill.torch.linear(x, weight).mul_(2), 2 * F.linear(x, weight), [weight]
    )
    result = matmill.torch.linear(x, weight)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(normal, reentrant):
    checkpoint = importlib.import_module("torch.utils.checkpoint").checkpoint
    inputs = normal(2, 5, 6), normal(7, 6), normal(7)
    linear = functools.partial(matmill.torch.linear, activation="relu")
    expected = torch.autograd.grad(F.linear(*inputs).relu().sum(), inputs)
    result = checkpoint(linear, *inputs, use_reentrant=reentrant)
    # Only the second run of the forward pass is watched.
    through_the_operator(result.sum().backward)
    torch.testing.assert_close(tuple(x.grad for x in inputs), expected)


def test_the_operator_keeps_pytorchs_rules(normal):
    operator = torch.ops.matmill.gemm.default
    fused = normal(4, 3), normal(5, 3).mT.detach(), torch.float64, normal(1, 5), "relu", None, None
    torch.library.opcheck(operator, fused)
    torch.library.opcheck(
        operator, (normal(2, 1, 4, 3), normal(3, 3, 5), torch.float64, *[None] * 4)
    )


def layers(x, w, bias):
    hidden = matmill.torch.linear(x, w, bias, activation="relu")
    return matmill.torch.matmul(matmill.torch.linear(hidden, w.T, activation="gelu"), x.mT)


def test_compile_makes_one_graph_for_any_size(normal, torch_device):
    # Inductor's first use takes most of a minute of a C++ compiler's time on the CPU.
    backend = "inductor" if torch_device.type == "cuda" else "aot_eager"
    torch.compiler.reset()
    compiled = torch.compile(layers, fullgraph=True, dynamic=True, backend=backend)
    for rows, stance in (4, "default"), (9, "fail_on_recompile"):
        inputs = normal(2, rows, 6), normal(7, 6), normal(7)
        with torch.compiler.set_stance(stance):
            result = compiled(*inputs)
        assert_same_gradients(result, layers(*inputs), inputs)


def test_bad_arguments(normal):
    x = normal(2, 3)
    with pytest.raises(ValueError, match="3 columns meet 2 rows"):
        matmill.torch.matmul(x, x)
    with pytest.raises(TypeError, match="must share a type"):
        matmill.torch.linear(x, x.float())
    with pytest.raises(TypeError, match="does not give"):
        matmill.torch.linear(x, x, out_dtype=torch.int32)
    with pytest.raises(ValueError, match="activation is 'tanh'"):
        matmill.torch.linear(x, x, activation="tanh")
    with pytest.raises(ValueError, match="bias has 3 entries"):
        matmill.torch.linear(x, x, normal(3))
    with pytest.raises(ValueError, match="for 8-bit inputs"):
        matmill.torch.linear(x, x, scale_a=2.0)


@pytest.fixture
def ones(gpu):
    """Large enough for the f32 method that needs workspace."""
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch.ones(2048, 2048, device="cuda")


def test_workspace_is_pytorchs_and_may_be_refused(ones, hopper, monkeypatch):
    torch.cuda.reset_peak_memory_stats()
    result = matmill.torch.matmul(ones, ones)
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated() + ones.nbytes // 2
    monkeypatch.setattr("matmill.torch._operator.allocate_workspace", lambda device, size: None)
    refused = through_the_operator(matmill.torch.matmul, ones, ones)
    assert torch.equal(refused, result) and (result == 2048).all()


def test_a_graph_replays_forward_and_backward(ones):
    weight = ones.clone().requires_grad_()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = matmill.torch.linear(ones, weight, activation="relu")
        (grad,) = torch.autograd.grad(result.sum(), weight)
    for scale in 1, 2:
        ones.fill_(scale)
        graph.replay()
        assert (result == 2048 * scale).all() and (grad == 2048 * scale).all()


def test_compile_with_cuda_graphs(ones):
    torch.compiler.reset()
    compiled = torch.compile(matmill.torch.linear, fullgraph=True, mode="reduce-overhead")
    for scale in 1, 2, 3, 4:
        assert (compiled(ones * scale, ones) == 2048 * scale).all()
