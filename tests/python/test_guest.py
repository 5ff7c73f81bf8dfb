"""matmill beside a program's own use of CUDA: contexts, captures, memory and forks."""

import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

import matmill

N = 2048  # An f32 product of this size wants workspace.
CYCLES = 200_000_000  # About 0.1 s.
ROUTES = [{}, {"precision": "auto"}, {"gpu_memory": "200MB"}]


def run_alone(program):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("options", ROUTES)
def test_work_is_ordered_in_a_green_context(torch, cuda, options):
    contexts = pytest.importorskip("torch.cuda.green_contexts")
    a = torch.zeros(N, N, device="cuda")
    cuda.synchronize()
    green = contexts.GreenContext.create(16, 0)
    green.set_context()
    try:
        for value in 1, 2:  # Loading a kernel waits for the GPU, which would hide a fault.
            cuda._sleep(CYCLES)
            a.fill_(value)
            assert (matmill.matmul(a, a, **options) == value * value * N).all()
    finally:
        green.pop_context()


@pytest.mark.parametrize("options", ROUTES)
def test_another_threads_capture_is_left_alone(torch, cuda, options):
    a, c = torch.ones(N, N, device="cuda"), torch.zeros(N, N, device="cuda")
    count = torch.zeros(1, device="cuda")
    aside, graph, returned = cuda.Stream(), cuda.CUDAGraph(), []

    def multiply():
        with cuda.stream(aside):
            returned.append(matmill.matmul(a, a, out=c, **options))

    with cuda.graph(graph):
        count += 1
        thread = threading.Thread(target=multiply)
        thread.start()
        thread.join()
    graph.replay()
    cuda.synchronize()
    assert returned and (c == N).all() and count.item() == 1


def test_a_graph_keeps_its_workspace(torch, cuda):
    a, graph = torch.ones(N, N, device="cuda"), cuda.CUDAGraph()
    with cuda.graph(graph):
        c = matmill.matmul(a, a)
    cuda.empty_cache()
    matmill.trim()
    others = [torch.full((N, N), 7.0, device="cuda") for _ in range(8)]
    a.fill_(2)
    graph.replay()
    assert (c == 4 * N).all() and all((other == 7).all() for other in others)


@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("options", ROUTES[:2])
def test_workspace_is_the_frameworks(torch, cuda, library, options):
    if library == "torch":
        a, release = torch.ones(2 * N, 2 * N, device="cuda"), cuda.empty_cache
    else:
        cupy = pytest.importorskip("cupy")
        a = cupy.ones((2 * N, 2 * N), np.float32)
        release = cupy.get_default_memory_pool().free_all_blocks

    def free_after_a_product():
        assert (matmill.matmul(a, a, **options) == 2 * N).all()
        release()
        return cuda.mem_get_info()[0]

    free = free_after_a_product()
    matmill.trim()
    assert cuda.mem_get_info()[0] - free < a.nbytes / 2


def test_the_cpu_does_not_start_cuda(gpu):
    run_alone("""
        import ctypes, numpy, matmill
        driver = ctypes.CDLL("libcuda.so.1")
        x = numpy.ones((600, 600))
        matmill.matmul(x, x, device="cpu", verify=True)
        matmill.gram(x[:9], normalize="cosine")
        matmill.trim()
        assert driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 3, "CUDA has started"
    """)


def test_a_forked_child_takes_the_cpu(gpu):
    run_alone("""
        import multiprocessing, numpy, matmill
        x = numpy.ones((3000, 3000), numpy.float32)
        def corner(_):
            return matmill.matmul(x, x)[0, 0]
        matmill.matmul(x, x, device=0)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map(corner, [0]) == [3000]
    """)


def test_the_callers_copies_work_during_a_job(torch, cuda):
    """Small blocks make many passes over B, which is where pinning it would pay."""
    whole = torch.ones(3 * N + 2, 3 * N)
    copies = []

    def copy(_):
        copies.append(whole[:2].cuda().sum().item())
        assert not whole[1:].is_pinned()

    b = whole[1:-1].numpy()
    c = matmill.matmul(b, b, device=0, gpu_memory="8MB", progress=copy)
    assert (c == 3 * N).all() and set(copies) == {6 * N}
