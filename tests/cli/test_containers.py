"""Binary files as NumPy, h5py and safetensors write them, and shards. Those libraries read ours."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

h5py = pytest.importorskip("h5py")
ml_dtypes = pytest.importorskip("ml_dtypes")
safetensors = pytest.importorskip("safetensors")
st = pytest.importorskip("safetensors.numpy")
scipy = pytest.importorskip("scipy")

A = np.arange(35.0).reshape(5, 7) * 3 - 20
SMALL = A % 7 - 3  # Every type holds these.
TYPES = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "i8": np.int8,
    "c64": np.complex64,
    "c128": np.complex128,
    "i32": np.int32,
    "i64": np.int64,
}
DTYPES = ["<f2", ">f2", "<f4", ">f8", "i1", "u1", ">i2", "<u4", "<i8", "?", "<c8", ">c16"]


def sample(dtype):
    return (A - 2j * A[::-1] if np.dtype(dtype).kind == "c" else A.astype(int)).astype(dtype)


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def save_matlab(path, arrays, **options):
    """Lays the file out as MATLAB does with -v7.3. A value is an array and its class."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["#refs#/a"] = np.zeros((2, 2))
        for name, (array, kind) in arrays.items():
            stored = array.T
            if array.dtype.kind == "c":
                stored = np.rec.fromarrays([stored.real, stored.imag], names="real,imag")
            file.create_dataset(name, data=stored, **options).attrs["MATLAB_class"] = np.bytes_(
                kind
            )
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file, Platform: GLNXA64")


CONTAINERS = {
    "a.npz": lambda arrays: np.savez("a.npz", **arrays),
    "z.npz": lambda arrays: np.savez_compressed("z.npz", **arrays),
    "a.h5": lambda arrays: save_hdf5("a.h5", arrays),
    "chunks.h5": lambda arrays: save_hdf5("chunks.h5", arrays, chunks=True),
    "z.h5": lambda arrays: save_hdf5("z.h5", arrays, compression="gzip", shuffle=True),
    "a.safetensors": lambda arrays: st.save_file(arrays, "a.safetensors", {"by": "a test"}),
}


@pytest.mark.parametrize("path", CONTAINERS)
def test_reads_every_dtype(matmill, path):
    arrays = {str(index): sample(dtype) for index, dtype in enumerate(DTYPES)}
    if path.endswith("safetensors"):
        arrays = {name: array for name, array in arrays.items() if array.dtype.isnative}
    elif path.endswith("npz"):
        arrays["by_columns"] = np.asfortranarray(A)
    CONTAINERS[path](arrays)
    for name, array in arrays.items():
        np.testing.assert_array_equal(matmill.read(f"{path}:{name}"), array)


@pytest.mark.parametrize("path", CONTAINERS)
def test_members_are_chosen_or_listed(matmill, path):
    CONTAINERS[path]({"weight": A, "bias": A[0]})
    assert 'took "weight", and skipped 1 array' in matmill(f"info {path}").stderr
    matmill(f"multiply {path} {path}:bias -o c.npy --verify")
    np.testing.assert_array_equal(np.load("c.npy"), A @ A[0], strict=True)

    CONTAINERS[path]({"x": A, "layer/kernel:0": A + 1, "cube": np.zeros((2, 2, 2))})
    matmill.refuses(f"info {path}", f"{path}:NAME", '"x" (5, 7)', '"layer/kernel:0" (5, 7)')
    matmill.refuses(f"info {path}:y", 'no member "y"', '"x" (5, 7)')
    matmill.refuses(f"info {path}:cube", "(2, 2, 2)")
    matmill.refuses(f"info {path}:x:header=no", "does not take the option header")
    np.testing.assert_array_equal(matmill.read(f"{path}:layer/kernel:0:type=f64"), A + 1)

    Path(path).write_bytes(Path(path).read_bytes()[:-30])
    matmill.refuses(f"convert {path}:x c.npy", path)


@pytest.mark.parametrize(
    "options", [{"chunks": (16, 50)}, {"chunks": (37, 50)}, {"chunks": (7, 33), "compression": 1}]
)
def test_chunks_are_read_in_blocks(matmill, options):
    a = np.random.default_rng(1).integers(-9, 9, (150, 330)).astype("f4")
    save_hdf5("a.h5", {"a": a}, **options)
    [report] = matmill.json(
        "multiply a.h5 a.h5 --transpose-a -o c.npy --host-memory 256kB --type f64"
    )
    assert report["blocks"] > 1
    np.testing.assert_array_equal(np.load("c.npy"), a.T @ a)


@pytest.mark.parametrize("chunks", [(33, 17), (70, 900), (8, 2500), (3, 2100)])
def test_large_chunks_are_found_in_the_file(matmill, chunks):
    a = np.random.default_rng(1).normal(size=(70, 2500))
    save_matlab("a.mat", {"a": (a.T, "double")}, chunks=chunks)
    np.testing.assert_array_equal(matmill.read("a.mat"), a.T)
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("whole", data=a, chunks=chunks, maxshape=(None, 2500))
        file.create_dataset("part", a.shape, "f8", chunks=chunks, fillvalue=5)[:3, :9] = a[:3, :9]
    np.testing.assert_array_equal(matmill.read("a.h5:whole"), a)
    a[3:] = a[:, 9:] = 5
    np.testing.assert_array_equal(matmill.read("a.h5:part"), a)


def test_large_chunks_of_a_vector_are_found_in_the_file(matmill):
    a = np.random.default_rng(1).integers(-9, 9, 10_001).astype("f8")
    save_hdf5("a.h5", {"a": a}, chunks=(777,))
    np.testing.assert_array_equal(matmill.read("a.h5").ravel(), a)
    matmill("multiply a.h5 a.h5 -o c.npy")
    assert np.load("c.npy").item() == a @ a


@pytest.mark.parametrize("dtype", ["i1", ">i2", "f4", "f8", "c16"])
@pytest.mark.parametrize("chunks", [(40_000, 1), (33_000, 20)])
def test_tall_chunks_are_unpacked_by_columns(matmill, dtype, chunks):
    a = np.random.default_rng(1).integers(-9, 9, (40_000, 45), "i1").astype(dtype)
    save_hdf5("a.h5", {"a": a}, chunks=chunks, shuffle=True)
    np.testing.assert_array_equal(matmill.read("a.h5", "--host-memory 1MB"), a)


def peak_mb(matmill, arguments):
    """Of a run that may open 64 files. A child's peak starts as its parent's, so that is small."""
    script = (
        "import resource as r, subprocess, sys; r.setrlimit(r.RLIMIT_NOFILE, (64, 64));"
        "subprocess.run(sys.argv[1:], check=True); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-S", "-c", script, *matmill.command(arguments)]
    quarantine = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"}
    return int(subprocess.check_output(words, env=os.environ | quarantine).split()[-1]) / 1000


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_tiny_chunks_stay_within_the_budget(matmill, options):
    a = np.random.default_rng(1).integers(-9, 9, (20_000, 16)).astype("f4")
    save_hdf5("whole.h5", {"a": a})
    save_hdf5("rows.h5", {"a": a}, chunks=(1, 16), **options)
    whole, rows = (
        peak_mb(matmill, f"convert {name}.h5 c.npy --host-memory 16MB")
        for name in ("whole", "rows")
    )
    np.testing.assert_array_equal(np.load("c.npy"), a)
    assert rows < whole + 16


@pytest.mark.parametrize("path", [*CONTAINERS, "a.csv"])
@pytest.mark.parametrize("budget", ["8MB", "100kB"])
def test_many_shards_take_few_descriptors_and_little_memory(matmill, path, budget):
    a = np.random.default_rng(1).normal(size=(1200, 8))
    for index, rows in enumerate(np.split(a, 300)):
        if path in CONTAINERS:
            CONTAINERS[path]({"x": rows})
        else:
            np.savetxt(path, rows, delimiter=",")
        Path(path).rename(f"part{index}")
    few, many = (
        peak_mb(matmill, f"convert rows:{pattern} c.npy --host-memory {budget}")
        for pattern in ("part?", "part*")
    )
    np.testing.assert_array_equal(np.load("c.npy"), a)
    assert many < few + 8


@pytest.mark.parametrize("options", [{}, {"chunks": True}, {"compression": "gzip"}])
def test_matlab_reverses_the_axes(matmill, options):
    square, z, text = A[:, :5], sample("c16"), np.ones((1, 4), "u2")
    arrays = {"S": (square, "double"), "s/Z": (z, "double"), "name": (text, "char")}
    save_matlab("a.mat", arrays, **options)
    np.testing.assert_array_equal(matmill.read("a.mat:S"), square)
    np.testing.assert_array_equal(matmill.read("a.mat:s/Z"), z)
    np.testing.assert_array_equal(matmill.read("a.mat:s"), z)
    matmill.refuses("info a.mat:name", 'MATLAB "char"')
    assert "#refs#" not in matmill("info a.mat", 2).stderr


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"fletcher32": True}])
def test_lzf(matmill, options):
    a = np.random.default_rng(1).standard_normal((300, 70))
    a[100:] = a[100:].round()  # The chunks above do not shrink, and so are stored as they are.
    save_hdf5("a.h5", {"a": a}, compression="lzf", chunks=(64, 33), **options)
    np.testing.assert_array_equal(matmill.read("a.h5"), a)
    with h5py.File("a.h5", "r+") as file:
        file["a"].id.write_direct_chunk((128, 0), b"\xff" * 99)
    matmill.refuses("convert a.h5 b.npy", "a.h5")


@pytest.mark.skipif(h5py.version.hdf5_version_tuple < (2,), reason="this h5py has an older HDF5")
def test_what_only_hdf5_2_writes(matmill):
    with h5py.File("a.h5", "w", libver="latest") as file:
        file.create_dataset("packed", data=A, chunks=(2, 3), compression="gzip")
        space = h5py.h5s.create_simple(A.shape)
        kind = h5py.h5t.COMPLEX_IEEE_F32LE
        native = h5py.h5d.create(file.id, b"native", kind, space)
        native.write(space, space, sample("c8"), kind)
    np.testing.assert_array_equal(matmill.read("a.h5:packed"), A)
    np.testing.assert_array_equal(matmill.read("a.h5:native"), sample("c8"))


@pytest.mark.parametrize(("size", "offset"), [(4, 2048), (64, 4096)])
def test_an_hdf5_result_has_the_layout_of_the_first_release(matmill, size, offset):
    matmill(f"gram normal:{size}x3 -o c.h5")
    assert Path("c.h5").read_bytes()[8] == 0  # The superblock's version.
    with h5py.File("c.h5") as file:
        assert file["matrix"].id.get_offset() == offset


def test_hdf5_that_cannot_be_read_says_why(matmill):
    save_hdf5("other.h5", {"a": A})
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("blosc", A.shape, "f8", compression=32001, allow_unknown_filter=True)
        file.create_dataset("unwritten", (2, 3), "f4", fillvalue=5)
        file["words"] = np.full((2, 2), b"x")
        file["outside"] = h5py.ExternalLink("other.h5", "a")
        layout = h5py.VirtualLayout(A.shape, "f8")
        layout[:] = h5py.VirtualSource("gone.h5", "a", A.shape)
        file.create_virtual_dataset("virtual", layout)
        file.create_group("sparse").attrs["MATLAB_sparse"] = 3
        file.create_dataset("huge", (2**40, 2**40), "f4", chunks=(1, 1))
    np.testing.assert_array_equal(matmill.read("a.h5:unwritten"), np.full((2, 3), 5))
    for name, cause in {
        "blosc": "HDF5_PLUGIN_PATH",
        "words": "not numbers",
        "outside": "another file",
        "virtual": "other files",
        "sparse": "full()",
        "huge": "overflow",
    }.items():
        matmill.refuses(f"info a.h5:{name}", cause)
    with h5py.File("loop.h5", "w") as file:
        file["a"] = A
        file["again"] = file["/"]
    matmill.refuses("info loop.h5", "32 deep")
    np.testing.assert_array_equal(matmill.read("loop.h5:a"), A)


def test_other_files_are_named_with_the_cure(matmill):
    for version in "45":
        scipy.io.savemat("old.mat", {"A": A}, format=version)
        matmill.refuses("info old.mat", "-v7.3")
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.dia_matrix(A))
    matmill.refuses("info sparse.npz", '"dia"', "tocsr()")
    for member, cure in {
        "m/data.pkl": "save_file",
        "xl/workbook.xml": "CSV",
        "a": "unpack",
    }.items():
        with zipfile.ZipFile("a.zip", "w") as file:
            file.writestr(member, "x")
        matmill.refuses("info a.zip", cure)
    np.savetxt("a.csv.xz", A)
    matmill.refuses("info a.csv.xz", "unxz")
    A.dump("a.pkl")
    matmill.refuses("info a.pkl", "pickle")


def test_raw_bytes_are_described_by_the_operand(matmill):
    Path("a.dat").write_bytes(b"head" + A.astype("i2").tobytes("F") + b"end")
    operand = "a.dat:type=i16,shape=5x7,order=F,offset=4"
    np.testing.assert_array_equal(matmill.read(operand), A)
    assert "last 3 bytes" in matmill(f"info {operand}").stderr
    matmill.refuses("info a.dat", "shape=ROWSxCOLS")
    matmill.refuses("info a.dat:shape=5x7", "type=f32")
    matmill.refuses("info a.dat:type=i16,shape=5x7", "77 bytes", "end at 70")
    matmill.refuses("info a.dat:type=f32,shape=5x7", "77 bytes", "end at 140")


@pytest.mark.parametrize("name", TYPES)
def test_others_read_every_type_that_matmill_writes(matmill, name):
    dtype = np.dtype(TYPES[name])
    array = (SMALL + 1j * SMALL[::-1] if dtype.kind == "c" else SMALL).astype(dtype)
    array.tofile("a.raw")
    np.save("a.npy", array)
    source = f"a.npy:type={name}"
    for path in "c.NPY", "c.raw", "c.mtx", "c.csv":
        matmill(f"convert {source} {path} --type {name}")
    assert np.load("c.NPY").view(dtype).tobytes() == Path("c.raw").read_bytes() == array.tobytes()
    wide = array.astype(complex)
    np.testing.assert_array_equal(scipy.io.mmread("c.mtx"), wide)
    np.testing.assert_array_equal(np.loadtxt("c.csv", complex, delimiter=","), wide)

    if name == "e4m3":
        matmill.refuses(f"convert {source} c.h5", "HDF5 lacks")
    else:
        matmill(f"convert {source} c.h5 --type {name}")
        with h5py.File("c.h5") as file:
            np.testing.assert_array_equal(file["matrix"][()], wide)
    if name == "c128":
        matmill.refuses(f"convert {source} c.safetensors", "safetensors lacks")
    else:
        matmill(f"convert {source} c.safetensors --type {name}")
        st.save_file({"matrix": array}, "a.safetensors")
        ours, theirs = (
            safetensors.deserialize(Path(f"{x}.safetensors").read_bytes()) for x in "ca"
        )
        assert ours == theirs
        np.testing.assert_array_equal(matmill.read("a.safetensors", "--type c128"), wide)


def test_a_vector_result_has_one_axis_in_every_format(matmill):
    np.save("a.npy", A)
    np.save("v.npy", A[:, 0])
    for path in "c.h5", "c.safetensors", "c.csv", "c.mtx":
        matmill(f"multiply v.npy a.npy -o {path}")
    with h5py.File("c.h5") as file:
        results = [file["matrix"][()], st.load_file("c.safetensors")["matrix"], np.loadtxt("c.csv")]
    for result in results:
        np.testing.assert_array_equal(result, A[:, 0] @ A, strict=True)
    for path in "c.h5", "c.safetensors", "c.csv", "c.mtx":
        matmill(f"verify v.npy a.npy {path}")


def test_shards_are_joined_in_natural_order(matmill):
    a = np.arange(72.0).reshape(24, 3)
    for index, rows in enumerate(np.split(a, 12)):
        np.save(f"part{index}.npy", rows.astype("f4" if index else "f2"))
        np.savez(f"part{index}.npz", x=rows.T, y=rows)
    np.testing.assert_array_equal(matmill.read("rows:part*.npy"), a.astype("f4"), strict=True)
    matmill("multiply cols:part*.npz:x rows:part*.npy -o c.npy --verify")
    np.testing.assert_array_equal(np.load("c.npy"), a.T @ a)

    matmill.refuses("convert rows:part*.npy part7.npy", "same file as the input")
    matmill.refuses("multiply cols:part*.npy part0.npy --transpose-a -o part11.npy", "same file")
    matmill.refuses("info rows:none*.npy", "no file matches none*.npy")
    np.save("part12.npy", np.zeros((2, 4)))
    matmill.refuses("info rows:part*.npy", "part0.npy has 3 columns", "part12.npy has 4")


def test_vectors_as_shards_are_rows_or_columns(matmill):
    for index, row in enumerate(A):
        np.save(f"v{index}.npy", row)
    np.testing.assert_array_equal(matmill.read("rows:v*.npy"), A)
    np.testing.assert_array_equal(matmill.read("cols:v*.npy"), A.T)


def test_only_some_formats_need_the_other_library(matmill):
    program = matmill.command("")[0]
    Path("alone").mkdir()
    shutil.copy(program.parents[1] / "lib/libmatmill.so.0", "alone")
    env = {**os.environ, "LD_LIBRARY_PATH": "alone"}
    for path in "a.npy", "a.safetensors", "a.raw", "a.csv":
        matmill(f"convert normal:3x3 {path}", env=env)
    matmill("multiply a.npy a.safetensors --add a.raw:type=f32,shape=3x3", env=env)
    matmill.refuses("info a.csv", "a.csv needs libmatmill_io", env=env)
