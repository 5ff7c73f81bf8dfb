"""Arrays that are read in slices, and the stores that only Python reads."""

import os
import pickle
import re
import subprocess
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest

import matmill

A = np.random.default_rng(1).integers(-9, 9, (1500, 400)).astype(np.float32)
B = A[:400, :7].copy()


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def in_h5py(array, **options):
    return pytest.importorskip("h5py").File("a.h5", "w").create_dataset("a", data=array, **options)


def in_zarr(array, path="a.zarr"):
    chunks = (333, 70)[: array.ndim]
    return pytest.importorskip("zarr").create_array(path, data=array, chunks=chunks)


def in_netcdf(array, **attributes):
    file = pytest.importorskip("netCDF4").Dataset("a.nc", "w")
    axes = [file.createDimension(name, size) for name, size in zip("xy", array.shape, strict=True)]
    variable = file.createVariable("a", "i2", axes, zlib=True, chunksizes=(700, 90))
    variable.setncatts(attributes)
    variable[:] = array
    return variable


def in_xarray(array):
    xarray = pytest.importorskip("xarray")
    xarray.DataArray(array, {"y": [f"c{j}" for j in range(400)]}, ["x", "y"]).to_netcdf("x.nc")
    return xarray.open_dataarray("x.nc")


def in_sparse(layout):
    return lambda array: pytest.importorskip("scipy.sparse").coo_array(array).asformat(layout)


KINDS = {
    "h5py": in_h5py,
    "gzip": lambda array: in_h5py(array, chunks=(1500, 16), compression="gzip"),
    "big-endian": lambda array: in_h5py(array.astype(">i2")),
    "zarr": in_zarr,
    "dask": lambda array: pytest.importorskip("dask.array").from_array(array / 2, (211, 300)) * 2,
    "netCDF4": lambda array: in_netcdf(array, scale_factor=0.25),
    "xarray": in_xarray,
    **{layout: in_sparse(layout) for layout in ("csr", "csc", "coo", "lil")},
}


@pytest.mark.parametrize("host_memory", [None, 3_000_000])
@pytest.mark.parametrize("kind", KINDS)
def test_as_either_factor(kind, host_memory):
    lazy = KINDS[kind](A)
    options = {"host_memory": host_memory, "device": "cpu"}
    np.testing.assert_array_equal(matmill.matmul(lazy, B, verify=True, **options), A @ B)
    np.testing.assert_array_equal(matmill.matmul(A[:, 0], lazy, **options), A[:, 0] @ A)
    np.testing.assert_array_equal(matmill.gram(lazy, transpose_a=True, **options), A.T @ A)


class Counted:
    """Ones, made as they are asked for."""

    dtype = np.dtype(np.float32)
    chunks = (500, 100)

    def __init__(self, rows):
        self.shape = rows, 1000
        self.entries = 0

    def __getitem__(self, index):
        part = np.broadcast_to(np.float32(1), self.shape)[index].copy()
        self.entries += part.size
        return part


def test_each_entry_is_read_once_within_the_budget_and_never_for_a_dry_run():
    lazy, vector = Counted(50_000), np.ones(1000, np.float32)
    options = {"host_memory": 20_000_000, "device": "cpu"}
    plan = matmill.matmul(lazy, vector, dry_run=True, **options)
    assert lazy.entries == 0
    tracemalloc.start()
    product = matmill.matmul(lazy, vector, **options)
    peak = tracemalloc.get_traced_memory()[1] - product.nbytes
    tracemalloc.stop()
    assert (product == 1000).all()
    assert lazy.entries == 50_000_000
    assert peak + plan["host_bytes_peak"] < 20_000_000


def test_its_own_error_is_raised():
    class Failing(Counted):
        def __getitem__(self, index):
            raise PermissionError("no access")

    with pytest.raises(PermissionError, match="no access"):
        matmill.gram(Failing(600))


def test_masked_entries_and_other_labels_are_refused():
    variable = in_netcdf(A)
    variable[1400, 3] = np.ma.masked
    with pytest.raises(ValueError, match="masked"):
        matmill.matmul(variable, B)
    frame = pytest.importorskip("pandas").DataFrame(B, [f"c{j}" for j in range(400)][::-1])
    with pytest.raises(ValueError, match="different labels"):
        matmill.matmul(in_xarray(A), frame)


@pytest.mark.parametrize("make", [in_h5py, in_zarr])
def test_as_out_even_if_it_is_an_input(make):
    out = make(A)
    assert matmill.matmul(out, A[:400], add=out, out=out, host_memory=3_000_000) is out
    np.testing.assert_array_equal(out[:], A @ A[:400] + A)
    with pytest.raises(ValueError, match="out has shape"):
        matmill.matmul(A, B, out=out)


def save_vectors(path, array, **options):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = arrow.table({"id": np.arange(len(array)), "embedding": list(array)})
    parquet.write_table(table, path, **options)


@pytest.mark.parametrize("store", ["a.zarr", "a.parquet:embedding"])
def test_a_job_on_a_store_resumes_unless_it_has_changed(store):
    save = in_zarr if store == "a.zarr" else lambda array: save_vectors("a.parquet", array)
    save(A)
    options = {"out": "c.npy", "host_memory": 2_000_000, "device": "cpu"}

    def stop_halfway(fraction):
        time.sleep(0.06)
        if fraction > 0.2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        matmill.gram(store, progress=stop_halfway, **options)
    assert matmill.gram(store, dry_run=True, **options)["blocks_resumed"] > 0
    changed = "a.zarr/c/0/0" if store == "a.zarr" else "a.parquet"
    before = os.stat(changed)
    os.utime(changed, (1, 1))
    with pytest.raises(ValueError, match="cannot continue"):
        matmill.gram(store, **options)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_array_equal(matmill.gram(store, **options), A @ A.T)


def test_zarr_paths():
    in_zarr(A)
    matrix = pickle.loads(pickle.dumps(matmill.open("a.zarr").T[3:90]))
    np.testing.assert_array_equal(matrix, A.T[3:90])
    group = pytest.importorskip("zarr").open_group("g.zarr")
    group["v"] = A[0]
    np.testing.assert_array_equal(matmill.matmul("a.zarr", "g.zarr:v"), A @ A[0])
    with pytest.raises(ValueError, match=r"g\.zarr:NAME with one of v"):
        matmill.open("g.zarr")


@pytest.mark.filterwarnings("ignore:Consolidated")
@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_array_that_xarray_packed_is_refused(version):
    pytest.importorskip("zarr")
    data = pytest.importorskip("xarray").Dataset({name: (("x", "y"), B) for name in "abc"})
    encoding = {
        "b": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99},
        "c": {"_FillValue": 1},
    }
    data.to_zarr("x.zarr", zarr_format=version, encoding=encoding)
    np.testing.assert_array_equal(matmill.open("x.zarr:a"), B)
    for name in "bc":
        with pytest.raises(ValueError, match="open_zarr"):
            matmill.open(f"x.zarr:{name}")


def test_parquet_shards_of_embeddings():
    for index, part in enumerate(np.split(A, 12)):
        save_vectors(f"part{index}.parquet", part, row_group_size=50)
    with pytest.warns(UserWarning, match="took 'embedding', and skipped id") as caught:
        matrix = matmill.open("rows:part*.parquet")
    assert len(caught) == 1
    np.testing.assert_array_equal(matmill.matmul(matrix, B, host_memory=2_000_000), A @ B)
    listed = matmill.open(["part1.parquet:embedding", "part0.parquet:embedding"])
    np.testing.assert_array_equal(listed, np.vstack([A[125:250], A[:125]]))


def test_windows_and_columns_of_stores():
    in_zarr(A[:, :150], "a1.zarr")
    in_zarr(A[:, 150:], "a2.zarr")
    save_vectors("a.parquet", A)
    np.testing.assert_array_equal(matmill.open("cols:a*.zarr:cols=99:,rows=5:9"), A[5:9, 99:])
    np.testing.assert_array_equal(matmill.open("a.parquet:embedding:rows=:7"), A[:7])
    with pytest.raises(ValueError, match="1500 x 150"):
        matmill.open("a1.zarr:cols=:151")


def command(words, status=0):
    done = subprocess.run([sys.executable, "-m", "matmill", *words.split()], capture_output=True)
    assert done.returncode == status, done.stderr
    return (done.stdout + done.stderr).decode()


def test_the_command_reads_stores():
    in_zarr(A)
    save_vectors("b.parquet", B)
    assert "skipped id" in command("multiply a.zarr b.parquet -o c.npy --verify --host-memory 4MB")
    np.testing.assert_array_equal(np.load("c.npy"), A @ B)
    command("verify a.zarr b.parquet c.npy")
    command("convert a.zarr:rows=3:90 part.npy")
    np.testing.assert_array_equal(np.load("part.npy"), A[3:90])
    assert "1500 x 400" in command("info a.zarr")


def test_the_command_reports_what_is_wrong_with_a_store():
    save_vectors("a.parquet", [[1.0, 2.0], [3.0, 4.0], [5.0]])
    assert "it has id" in command("info a.parquet:other", status=2)
    assert "has 1 entries" in command("gram a.parquet:embedding -o c.npy", status=2)
    assert os.listdir() == ["a.parquet"]


def test_parquet_columns_of_numbers():
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    frame = pandas.DataFrame(
        {"x": [1.5, 2, 3], "n": pandas.array([1, None, 3]), "on": [True, False, True]}, [7, 5, 9]
    )
    frame.to_parquet("a.parquet")
    expected = np.array([[1.5, 1, 1], [2, np.nan, 0], [3, 3, 1]])
    np.testing.assert_array_equal(matmill.open("a.parquet"), expected)
    np.testing.assert_array_equal(matmill.open("a.parquet:on,n"), expected[:, [2, 1]])
    with pytest.raises(ValueError, match="it has x"):
        matmill.open("a.parquet:z")


def test_uneven_lists_are_refused():
    save_vectors("a.parquet", [[1.0, 2.0], [3.0, 4.0], [5.0]])
    with pytest.raises(ValueError, match=r"row 2 of .* has 1 entries"):
        matmill.gram("a.parquet:embedding")


def test_windows_of_a_matrix():
    np.save("a.npy", A)
    np.save("v.npy", A[0])
    matrix = matmill.open("a.npy")
    np.testing.assert_array_equal(matrix[10:-3, 5:].T[:20, -9:], A[10:-3, 5:].T[:20, -9:])
    np.testing.assert_array_equal(
        matrix[:9999, 3:9] @ matmill.open("v.npy")[1:7], A[:, 3:9] @ A[0, 1:7]
    )
    assert matrix[5:2].shape == (0, 400)
    np.testing.assert_array_equal(
        matmill.open("normal:9x9:rows=2:4"), matmill.open("normal:9x9")[2:4]
    )
    for index in 3, slice(0, 9, 2), (slice(None),) * 3:
        with pytest.raises(TypeError, match="slice with no step"):
            matrix[index]


def test_a_store_is_read_ahead_once_and_a_fault_past_the_window_does_no_harm(monkeypatch):
    zarr = pytest.importorskip("zarr")
    tall = np.tile(A, (8, 1))
    zarr.create_array("a.zarr", data=tall, chunks=(1000, 400))
    tops, read = [], zarr.Array.__getitem__

    def slowly(array, index):
        tops.append(index[0].start)
        time.sleep(0.02)
        if index[0].start >= 9000:
            raise OSError("a bad chunk")
        return read(array, index)

    monkeypatch.setattr(zarr.Array, "__getitem__", slowly)
    found = matmill.matmul("a.zarr:rows=:9000", B[:, 0], host_memory="50MB", device="cpu")
    np.testing.assert_array_equal(found, tall[:9000] @ B[:, 0])
    assert len(tops) == len(set(tops)) and max(tops) <= 9000
    with pytest.raises(OSError, match="a bad chunk"):
        matmill.matmul("a.zarr", B[:, 0], host_memory="50MB", device="cpu")


@pytest.mark.parametrize("userblock", [0, 1024])
def test_contiguous_datasets_of_a_read_only_file(userblock):
    h5py = pytest.importorskip("h5py")
    with h5py.File("a.h5", "w", userblock_size=userblock) as file:
        file["a"] = A
        file.create_dataset("unwritten", A.shape, A.dtype, fillvalue=2)
    with h5py.File("a.h5") as file:
        np.testing.assert_array_equal(matmill.matmul(file["a"], B, host_memory="4MB"), A @ B)
        np.testing.assert_array_equal(matmill.matmul(file["unwritten"], B), (0 * A + 2) @ B)


@pytest.mark.parametrize("store", ["a.zarr", "a.parquet"])
def test_what_a_budget_cannot_hold_is_refused_with_one_that_can(store):
    a, b = A, B
    if store == "a.zarr":
        pytest.importorskip("zarr").create_array(store, data=A, chunks=(20_000, 400))
        cause = "a 20000 x 400 chunk of the 1500 x 400 array"
    else:
        pytest.importorskip("pyarrow")
        a, b = A.reshape(-1, 8000), np.tile(B, (20, 1))
        pytest.importorskip("pandas").DataFrame(a).to_parquet(store)
        cause = "footer of .* 8000 columns"
    with pytest.raises(ValueError, match=cause) as refusal:
        matmill.matmul(store, b, host_memory="64MB", dry_run=True)
    enough = int(re.search(r"needs (\d+)MB", str(refusal.value))[1])
    with pytest.raises(ValueError, match=f"needs {enough}MB"):
        matmill.matmul(store, b, host_memory=f"{enough - 1}MB")
    found = matmill.matmul(store, b, host_memory=f"{enough}MB", device="cpu")
    np.testing.assert_array_equal(found, a @ b)
    assert f"needs {enough}MB" in command(f"gram {store} -o c.npy --host-memory 64MB", status=2)


def test_a_chunk_cache_counts_against_the_budget():
    file = pytest.importorskip("h5py").File("a.h5", "w", rdcc_nbytes=90_000_000)
    dataset = file.create_dataset("a", (100_000, 400), "f4", chunks=(100, 400))
    with pytest.raises(ValueError, match="chunk cache of 90 MB"):
        matmill.matmul(dataset, B, host_memory="100MB", dry_run=True)


def test_the_plan_leaves_room_for_large_chunks():
    def planned(chunks):
        lazy = Counted(50_000)
        lazy.chunks = chunks
        plan = matmill.gram(lazy, out="c.npy", host_memory="128MB", device="cpu", dry_run=True)
        return plan["host_bytes_peak"]

    assert planned((4500, 1000)) < 128e6 * 5 / 6 - 4 * 18e6 - 12e6 < planned((500, 100))


def test_three_small_stores_fit_a_tiny_budget():
    square = in_zarr(A[:400])
    found = matmill.matmul("a.zarr", "a.zarr", add="a.zarr", host_memory="3MB", device="cpu")
    np.testing.assert_array_equal(found, square[:] @ square[:] + square[:])


def test_one_thread_reads_an_array_and_ends_with_the_job():
    threads = set()

    class Watched(Counted):
        def __getitem__(self, index):
            threads.add(threading.current_thread())
            return super().__getitem__(index)

    matmill.matmul(Watched(10_000), np.ones(1000, np.float32), host_memory="20MB", device="cpu")
    [thread] = threads
    thread.join(30)
    assert not thread.is_alive()


# Each slice is made on the next of many threads, whose heaps would each keep its memory.
POOLED = """
import concurrent.futures, itertools, numpy as np, matmill
pools = itertools.cycle([concurrent.futures.ThreadPoolExecutor(1) for _ in range(32)])
class Pooled:
    shape, dtype, chunks = (64_000, 1000), np.dtype("f4"), (1000, 1000)
    def __getitem__(self, index):
        return next(pools).submit(lambda: np.ones((2, 1000, 1000), "f4").sum(0)).result()
operand = Pooled()
"""
# pyarrow holds a page and a dictionary for each column that it is reading.
TALL = """
import numpy as np, pandas, pyarrow.parquet, matmill
operand = "tall.parquet"
"""
GAIN = """
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
vector = np.ones({}, "f4")
before = peak()
matmill.matmul(operand, vector, host_memory="80MB", device="cpu")
print(peak() - before)
"""


@pytest.mark.parametrize(("script", "cols"), [(POOLED, 1000), (TALL, 48)], ids=["pooled", "tall"])
def test_the_process_grows_by_less_than_the_budget(script, cols):
    if script == TALL:
        arrow, parquet = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet"))
        pytest.importorskip("pandas")
        column = np.random.default_rng(1).standard_normal(300_000, np.float32)
        parquet.write_table(arrow.table({str(j): column for j in range(cols)}), "tall.parquet")
    # As on a machine with many cores.
    environment = {**os.environ, "MALLOC_ARENA_MAX": "64"}
    words = [sys.executable, "-c", script + GAIN.format(cols)]
    assert 0 < int(subprocess.check_output(words, env=environment)) < 80_000_000
