"""gram, top-k and distances of arrays on a GPU neither wait nor start threads."""

import os

import pytest

import matmill

CALLS = {
    "gram": lambda a, b, **more: matmill.gram(a, **more),
    "correlation": lambda a, b, **more: matmill.gram(a, normalize="correlation", **more),
    "standardized": lambda a, b, **more: matmill.gram(a, standardize_features=True, **more),
    "added": lambda a, b, **more: matmill.gram(a, add=a[:, :1].expand(-1, len(a)), alpha=2, **more),
    "neighbours": lambda a, b, **more: matmill.gram(b, top_k=3, metric="euclidean", **more),
    "distances": lambda a, b, **more: matmill.matmul(a, b.T, metric="sqeuclidean", **more),
    "top_k": lambda a, b, **more: matmill.matmul(a, b.T, top_k=5, **more),
    "one_query": lambda a, b, **more: matmill.matmul(b, a[0], top_k=5, **more),
    "cosine": lambda a, b, **more: matmill.matmul(a, b.T, top_k=40, normalize="cosine", **more),
    "absolute": lambda a, b, **more: matmill.matmul(a, b.T, top_k=2000, absolute=True, **more),
}


def integers(torch, dtype):
    return [torch.randint(-5, 6, (rows, 100), device="cuda").to(dtype) for rows in (300, 5000)]


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
@pytest.mark.parametrize("name", CALLS)
def test_a_graph_replays_it_on_other_data(torch, cuda, name, dtype):
    call, dtype = CALLS[name], getattr(torch, dtype)
    a, b = integers(torch, dtype)
    with cuda.graph(graph := cuda.CUDAGraph()):
        found = call(a, b)
    for x, other in zip((a, b), integers(torch, dtype), strict=True):
        x.copy_(other)
    graph.replay()
    torch.testing.assert_close(found, call(a, b, gpu_memory="1GB"))


@pytest.mark.parametrize("more", [{}, {"precision": "auto"}], ids=["quick", "general"])
@pytest.mark.parametrize("name", CALLS)
def test_it_neither_waits_nor_starts_a_thread(torch, cuda, name, more):
    with cuda.stream(stream := cuda.Stream()):
        a, b = integers(torch, torch.float32)
        expected = CALLS[name](a, b, **more)  # Loading a kernel can wait for the whole GPU.
        late = torch.zeros_like(a), torch.zeros_like(b)
        cuda.synchronize()
        cuda._sleep(200_000_000)
        late[0].copy_(a), late[1].copy_(b)
        threads = len(os.listdir("/proc/self/task"))
        found = CALLS[name](*late, **more)
        assert len(os.listdir("/proc/self/task")) <= threads
        assert not stream.query()
        torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_cupy_gives_its_stream_and_memory(cuda):
    cupy = pytest.importorskip("cupy")
    x = cupy.random.default_rng(1).standard_normal((3000, 64), dtype="float32")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        distances, indices = matmill.matmul(x, x.T, top_k=1, metric="euclidean")
        assert (indices[:, 0] == cupy.arange(3000)).all()
        assert not distances.any()


def test_a_search_makes_do_with_little_memory(torch, cuda):
    a, b = torch.randn(2000, 256, device="cuda"), torch.randn(400_000, 256, device="cuda")
    expected = matmill.matmul(a, b.T, top_k=7, metric="euclidean")
    cuda.empty_cache()
    total = cuda.get_device_properties(0).total_memory
    cuda.set_per_process_memory_fraction((cuda.memory_reserved() + 60e6) / total)
    try:
        found = matmill.matmul(a, b.T, top_k=7, metric="euclidean")
    finally:
        cuda.set_per_process_memory_fraction(1.0)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
