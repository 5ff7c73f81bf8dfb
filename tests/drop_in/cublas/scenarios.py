"""Programs that call cuBLAS. Usage: scenarios.py ram|gpu NAME [ARGUMENT...]"""

import ctypes
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from calls import Call, Matmul
from conftest import HELPERS, NAMES
from machines import LIBC, Gpu, Ram, ok
from routines import address_of

RANDOM = np.random.default_rng(1)
LARGE = {"sizes": (1100, 1200)}


def every_entry(machine, draws, low, high):
    sizes = int(low), int(high)
    for name in NAMES:
        for turn in range(int(draws)):
            on_device = "gemm" in name.lower() and turn % 3 == 2
            ok(Call(machine, name, RANDOM, on_device, sizes=sizes).compare())
            machine.free_all()
    # cuBLASLt lacks some of the combinations.
    formed = 0
    for turn in range(20 * int(draws)):
        matmul = Matmul(machine, RANDOM, turn % 3 == 2, sizes=sizes)
        if matmul.result(machine.theirs)[0] == 0:
            formed += matmul.compare() == 0
        machine.free_all()
    assert formed >= 12 * int(draws)


def bad_arguments(machine):
    """cuBLAS judges them all."""
    for name in (
        "Sgemm_v2",
        "Zgemm_v2_64",
        "DgemmStridedBatched",
        "Strsm_v2",
        "Cherk_v2",
        "Dsymm_v2",
    ):
        for key, value in {"lda": 3, "ldc": 3, "n": -1, "ta": 7}.items():
            bad = Call(machine, name, RANDOM)
            if key in bad.p:
                bad.p[key] = value
                assert bad.compare() != 0, bad
    mixed = Call(machine, "GemmEx", RANDOM, at=0, ct=0, compute=68)
    mixed.p["bt"] = 2
    assert mixed.compare() != 0
    lost = Call(machine, "Sgemm_v2", RANDOM)
    lost.handle = 0
    assert lost.compare() == 1


def modes(machine):
    """All of these go to cuBLAS."""
    for setter, value in ("SetMathMode", 2), ("SetMathMode", 1), ("SetSmCountTarget", 50):
        ok(machine.theirs(setter, machine.handle, value))
        for name in "Dgemm_v2", "Dtrsm_v2":
            ok(Call(machine, name, RANDOM).compare())
        ok(machine.theirs(setter, machine.handle, 0))
    ok(Call(machine, "GemmEx", RANDOM, at=0, ct=0, compute=69).compare())
    ok(Call(machine, "Ssyrk_v2", RANDOM, on_device=True).compare())
    ok(Matmul(machine, RANDOM, at=1, ct=1, compute=71, ta=0, tb=0).compare())
    ok(
        Matmul(
            machine, RANDOM, at=1, ct=1, compute=70, ta=0, tb=0, attributes={15: np.int32(50)}
        ).compare()
    )


def unknown_attributes(machine):
    for attributes in {50: np.int32(1)}, {17: np.int64(64)}, {6: np.int32(0)}, {7: np.int32(164)}:
        matmul = Matmul(machine, RANDOM, at=0, ct=0, compute=68, attributes=attributes)
        machine.stand_in.status = 15
        assert matmul.compare() == 15


class Options(ctypes.Structure):
    _fields_ = (
        ("start", 3 * ctypes.c_int64),
        ("stream", ctypes.c_int64),
        ("workspace", 4 * ctypes.c_int64),
        ("precision", ctypes.c_int32),
    )


def streams_and_precisions(machine, tf32):
    seen = machine.variable("seen", Options)
    for stream in 0, 2, 0x1234500:
        ok(machine.theirs("SetStream_v2", machine.handle, stream))
        for name in "Sgemm_v2", "Strsm_v2":
            ok(Call(machine, name, RANDOM).compare())
            assert (seen.stream, seen.precision) == (stream, 0)
        matmul = Matmul(machine, RANDOM)
        ok(matmul.make(machine.ours, machine.upload(matmul.start), stream + 256))
        assert seen.stream == stream + 256
    for math, compute, asked in (
        (0, 68, 0),
        (16, 68, 0),
        (3, 68, 1),
        (19, 68, 1),
        (0, 77, 1),
        (0, 74, 1),
    ):
        ok(machine.theirs("SetMathMode", machine.handle, math))
        ok(Call(machine, "GemmEx", RANDOM, at=0, ct=0, compute=compute).result(machine.ours)[0])
        assert seen.precision == asked * int(tf32), (math, compute)


def by_the_model(machine):
    for name, sizes in (
        ("Sgemm_v2", (8, 9)),
        ("Dgemm_v2", (660, 680)),
        ("Sgemm_v2_64", LARGE["sizes"]),
    ):
        ok(Call(machine, name, RANDOM, sizes=sizes).result(machine.ours)[0])
    ok(Call(machine, "Hgemm", RANDOM).result(machine.ours)[0])
    assert machine.stand_in.calls == ["Sgemm_v2", "Dgemm_v2", "Hgemm"]


def short_of_memory(machine):
    product = Call(machine, "Sgemm_v2", RANDOM, **LARGE)
    machine.stand_in.status = 99
    for free, status, limit in (
        (70e9, 0, 2.5e9),
        (1e9, 0, 2**28),
        (1e8, 99, 2**28),
        (1e6, 99, 2**28),
    ):
        machine.variable("free_bytes", ctypes.c_uint64).value = int(free)
        time.sleep(0.02)
        assert product.result(machine.ours)[0] == status
        assert machine.variable("seen_limit", ctypes.c_size_t).value == limit


def failures(machine):
    def fail(status, after=0):
        machine.variable("refusal", ctypes.c_int32).value = status
        machine.variable("refuses_after", ctypes.c_int64).value = after

    # Out of memory, or the device has failed. cuBLAS takes over unless C might be lost.
    for ours, theirs in (5, 3), (7, 13):
        fail(ours)
        product = Call(machine, "Dgemm_v2", RANDOM)
        product.kept[1][0] = 0
        ok(product.compare())
        product.kept[1][0] = 1
        assert product.result(machine.ours)[0] == theirs
    # A refusal midway through a halved call leaves the other products to cuBLAS.
    fail(4, after=1)
    machine.stand_in.calls.clear()
    ok(Call(machine, "Ztrsm_v2", RANDOM, sizes=(70, 80)).compare())
    assert "Zgemm_v2_64" in machine.stand_in.calls
    fail(0)
    machine.stand_in.status = 14
    assert Call(machine, "Strsm_v2", RANDOM).result(machine.ours)[0] == 14


def releases(_):
    """Three are loaded at once, and each library keeps its own."""
    assert not hasattr(LIBC, "cublasSgemm_v2")
    machines = [Ram(major) for major in (11, 12, 13)]
    for machine in machines:
        multiply = ctypes.CDLL(str(HELPERS / f"libcublas_user_{machine.major}.so")).multiply
        multiply.restype = ctypes.c_float
        assert multiply(ctypes.c_int64(machine.handle), ctypes.c_float(3), ctypes.c_float(4)) == 12
    print(*(len(machine.stand_in.calls) for machine in machines))


def threads(machine):
    """Each has its own handle, on its own default stream."""

    def work(seed):
        if isinstance(machine, Gpu):
            machine.driver("CtxSetCurrent", machine.context)
        random = np.random.default_rng(seed)
        handle = machine.make("Create_v2")
        ok(machine.theirs("SetStream_v2", handle, 2))
        for name in 5 * ["Sgemm_v2", "Dtrsm_v2"]:
            each = Call(machine, name, random, sizes=(130, 200))
            each.handle = handle
            ok(each.compare())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def graphs(machine):
    """The first call is captured. A replay reads the scalars that are on the device by then."""
    stream = machine.create("StreamCreate", 1)
    ok(machine.theirs("SetStream_v2", machine.handle, stream))
    for name, on_device in ("Sgemm_v2", False), ("SgemmBatched", True), ("Strsm_v2", False):
        each = Call(machine, name, RANDOM, on_device, sizes=(2048, 2100))
        each.result(machine.theirs)
        address = machine.upload(each.start)
        words = each.words(address)
        machine.driver("StreamBeginCapture_v2", stream, 0)
        ok(machine.ours(name, *words))
        graph = np.zeros(1, "i8")
        machine.driver("StreamEndCapture", stream, address_of(graph))
        assert (machine.download(address, each.start) == each.start).all()
        if on_device:
            each.kept[0] *= 3
            machine.driver("MemcpyHtoD_v2", each.p["alpha"], address_of(each.kept[0]), 4)
            machine.driver("CtxSynchronize")
        machine.driver(
            "GraphLaunch", machine.create("GraphInstantiateWithFlags", int(graph[0]), 0), stream
        )
        each.check(machine.download(address, each.start), each.result(machine.theirs)[1])


def full_memory(machine):
    """The program can have the memory that matmill has used, and then gets its products still."""

    def free_bytes():
        answer = np.zeros(2, "i8")
        machine.driver("MemGetInfo_v2", address_of(answer), address_of(answer) + 8)
        return int(answer[0])

    product = Call(machine, "Sgemm_v2", RANDOM, m=8192, n=8192, k=8192)
    product.kept[1][0] = 0
    expected = product.result(machine.theirs)[1]
    address = machine.upload(product.start)
    ok(Call(machine, "Sgemm_v2", RANDOM, **LARGE).result(machine.ours)[0])
    before = free_bytes()
    ok(product.make(machine.ours, address))
    if free_bytes() > before - 400e6:
        return
    machine.driver("CtxSynchronize")
    machine.create("MemAlloc_v2", before - (100 << 20))
    while free_bytes() > 40 << 20:
        machine.create("MemAlloc_v2", 8 << 20)
    time.sleep(0.02)
    ok(product.make(machine.ours, address))
    assert (machine.download(address, expected) == expected).all()


if __name__ == "__main__":
    globals()[sys.argv[2]](
        {"ram": Ram, "ram12": lambda: Ram(12), "gpu": Gpu}[sys.argv[1]](), *sys.argv[3:]
    )
