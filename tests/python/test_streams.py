"""Order on CUDA streams. Inputs are written behind a long wait, so an early product is wrong."""

import numpy as np
import pytest

import matmill

N = 256
CYCLES = 200_000_000  # About 0.1 s.


@pytest.fixture
def cuda(gpu, torch):
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    # Loading a kernel can wait for the whole GPU, which would hide a missing wait.
    x = torch.ones(N, N, device="cuda")
    for options in {}, {"precision": "auto"}, {"gpu_memory": "100MB"}:
        assert (matmill.matmul(x, x, **options) == N).all()
    torch.cuda._sleep(1)
    yield torch.cuda
    torch.cuda.synchronize()


@pytest.fixture
def cupy(cuda):
    module = pytest.importorskip("cupy")
    assert (module.ones((N, N), np.float32) == 1).all()
    return module


@pytest.fixture
def late(torch, cuda):
    """Makes a matrix that will hold ones once the current stream gets to it."""

    def make():
        x = torch.zeros(N, N, device="cuda")
        cuda.synchronize()
        cuda._sleep(CYCLES)
        return x.fill_(1)

    return make


@pytest.mark.parametrize("options", [{}, {"precision": "auto"}, {"gpu_memory": "100MB"}])
def test_torch_uses_its_current_stream(cuda, late, options):
    with cuda.stream(cuda.Stream()):
        x = late()
        assert (matmill.matmul(x, x, **options) == N).all()


def test_a_call_does_not_wait(cuda, late):
    with cuda.stream(stream := cuda.Stream()):
        x = late()
        matmill.matmul(x, x)
        matmill.matmul(x, x, precision="auto")
        assert not stream.query()


def test_a_named_stream_follows_the_current_one(cuda, late):
    other = cuda.Stream()
    for name in other, other.cuda_stream, 0, 1:
        with cuda.stream(current := cuda.Stream()):
            x = late()
            result = matmill.matmul(x, x, stream=name)
            assert cuda.current_stream() == current
        (cuda.default_stream() if name in (0, 1) else other).synchronize()
        assert (result == N).all()


@pytest.mark.parametrize("named", [False, True])
def test_cupy_uses_its_current_stream(torch, cuda, cupy, late, named):
    stream, other = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    with stream, cuda.stream(cuda.ExternalStream(stream.ptr)):
        x = cupy.from_dlpack(late())
        result = matmill.matmul(x, x[::-1], stream=other if named else None)
        assert cupy.cuda.get_current_stream().ptr == stream.ptr
    (other if named else stream).synchronize()
    assert (result == N).all()


def test_cupy_reuses_an_operand_only_after_a_named_stream_has_read_it(cuda, cupy):
    other = cupy.cuda.Stream(non_blocking=True)
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.ones((N, N), np.float32)
        address = x.data.ptr
        with cuda.stream(cuda.ExternalStream(other.ptr)):
            cuda._sleep(CYCLES)
        result = matmill.matmul(x, x.T, stream=other)
        del x
        assert cupy.zeros((N, N), np.float32).data.ptr == address
    cuda.synchronize()
    assert (result == N).all()


@pytest.mark.parametrize("options", [{}, {"precision": "auto"}])
def test_workspace_is_pytorchs(torch, cuda, hopper, options):
    x = torch.ones(2048, 2048, device="cuda")
    before = cuda.memory_allocated()
    cuda.reset_peak_memory_stats()
    result = matmill.matmul(x, x, **options)
    assert cuda.memory_allocated() == before + result.nbytes and (result == 2048).all()
    assert cuda.max_memory_allocated() > cuda.memory_allocated() + x.nbytes // 2


def test_workspace_is_cupys_except_in_a_graph(hopper, cupy):
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, out = cupy.ones((2048, 2048), np.float32), cupy.zeros((2048, 2048), np.float32)
        with cupy.cuda.using_allocator(pool.malloc):
            stream.begin_capture()
            matmill.matmul(x, x, out=out, alpha=2)
            graph = stream.end_capture()
            assert pool.total_bytes() == 0
            matmill.matmul(x, x, out=out)
        assert pool.used_bytes() == 0 and pool.total_bytes() > x.nbytes // 2
        assert (out == 2048).all()
        graph.launch()
        assert (out == 4096).all()


def test_two_libraries_on_two_streams(cuda, cupy, late):
    with cupy.cuda.Stream(non_blocking=True), cuda.stream(cuda.Stream()):
        ones = cupy.ones((N, N), np.float32)
        assert (matmill.matmul(ones, late()) == N).all()


def test_jax_is_waited_for(gpu):
    jax = pytest.importorskip("jax")
    x = jax.numpy.full((4096, 4096), 2.0**-12)
    for _ in range(3):
        square = matmill.matmul(x @ x @ x @ x, x)
        assert bool((square == x).all())


@pytest.mark.parametrize("options", [{}, {"precision": "auto"}])
def test_a_call_can_be_captured_in_a_graph(torch, cuda, options):
    x = torch.ones(2048, 2048, device="cuda")
    with cuda.graph(graph := cuda.CUDAGraph()):
        result = matmill.matmul(x, x, **options)
    for scale in 1, 2:
        x.fill_(scale)
        graph.replay()
        assert (result == 2048 * scale**2).all()


def test_a_result_is_pytorchs_own_memory(torch, cuda):
    x = torch.ones(N, N, device="cuda")
    before = cuda.memory_allocated()
    result = matmill.matmul(x, x)
    assert cuda.memory_allocated() == before + result.nbytes
    assert result.untyped_storage().resizable()
