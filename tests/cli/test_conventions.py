"""Containers whose bytes stand for something else, as the programs that write them mean it."""

import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

h5py = pytest.importorskip("h5py")
scipy = pytest.importorskip("scipy")

A = np.arange(12.0).reshape(3, 4)
f4 = np.float32


@pytest.fixture
def netcdf():
    with warnings.catch_warnings(action="ignore"):
        return pytest.importorskip("netCDF4")


def save_netcdf(netcdf, stored, attributes, **options):
    """The variable `v`, with exactly these stored numbers."""
    attributes = dict(attributes)
    with netcdf.Dataset("a.nc", "w") as file:
        axes = [
            file.createDimension(name, size) for name, size in zip("yx", stored.shape, strict=True)
        ]
        fill = attributes.pop("_FillValue", None)
        variable = file.createVariable("v", stored.dtype, axes, fill_value=fill, **options)
        variable.set_auto_maskandscale(False)
        variable[:] = stored
        variable.setncatts(attributes)


def load_netcdf(netcdf):
    with netcdf.Dataset("a.nc") as file, warnings.catch_warnings(action="ignore"):
        return file["v"][:].astype("f8").filled(np.nan)


def save_marked(path, stored, attributes, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("v", data=stored, **options).attrs.update(attributes)


PACKED = {"scale_factor": 0.5, "add_offset": 10.0}
# The stored type and numbers, the attributes, the type that they are read as, and how many are NaN.
CF = {
    "packed": ("i2", [100, -32767], {**PACKED, "_FillValue": -32767}, "f8", 1),
    "in f32": ("i2", [7, 301], {"scale_factor": f4(0.1), "add_offset": f4(273.15)}, "f4", 0),
    "too wide for f32": ("i4", [2**24 + 1, 3], {"scale_factor": f4(0.5)}, "f8", 0),
    "offset alone": ("u1", [0, 255], {"add_offset": -0.25, "_FillValue": 0}, "f8", 1),
    "scaled floats": ("f4", [1.5, -9], {"scale_factor": f4(0.3), "_FillValue": -9}, "f4", 1),
    "bytes": ("i1", [-1, 2], {"_FillValue": -1}, "f8", 1),
    "both marks": ("i4", [1, 2, 3], {"_FillValue": 1, "missing_value": 3}, "f8", 2),
    "a list of marks": ("f8", [1, 2, 3], {"missing_value": [1.0, 3.0]}, "f8", 2),
    "range": ("i2", [-1, 0, 9, 10], {**PACKED, "valid_range": np.int16([0, 9])}, "f8", 2),
    "unpacked range": ("i2", [-1, 90], {**PACKED, "valid_range": [0.5, 60.5]}, "f8", 0),
    "least": ("f4", [-1, 0, np.inf], {"valid_min": f4(0)}, "f4", 1),
    "most": ("u2", [1, 2], {"valid_max": 1}, "f8", 1),
    "unsigned": ("i1", [-1, -2, 3], {"_Unsigned": "true", "_FillValue": -1}, "f8", 1),
    "unsigned range": (
        "i2",
        [-1, -5, -32767],
        {**PACKED, "_Unsigned": "true", "valid_range": np.int16([0, -5])},
        "f8",
        2,
    ),
    "default f32": ("f4", [9.969209968386869e36, 1], {}, "f4", 1),
    "default f64": ("f8", [9.969209968386869e36, 1], {"missing_value": 1.0}, "f8", 2),
    "default i16": ("i2", [-32767, -32768], {}, "f8", 1),
    "default u32": ("u4", [2**32 - 1, 2**32 - 2], {}, "f8", 1),
    "default i64": ("i8", [2 - 2**63, -(2**63), 5], {}, "f8", 1),
    "default u64": ("u8", [2**64 - 2, 2**63], {}, "f8", 1),
    "no default": ("i2", [-32767, 5], {"_FillValue": 5}, "f8", 1),
}


@pytest.mark.parametrize("options", [{}, {"zlib": True}, {"chunksizes": (1, 1)}])
@pytest.mark.parametrize("case", CF)
def test_cf_attributes_mean_what_netcdf4_says(matmill, netcdf, case, options):
    dtype, numbers, attributes, read_as, missing = CF[case]
    save_netcdf(netcdf, np.array([numbers], dtype), attributes, **options)
    found = matmill.read("a.nc")
    np.testing.assert_array_equal(found, load_netcdf(netcdf))
    assert (found.dtype, np.isnan(found).sum()) == (read_as, missing)


def test_packed_data_from_xarray_is_multiplied_in_blocks(matmill, netcdf):
    xarray = pytest.importorskip("xarray")
    values = np.random.default_rng(1).normal(280, 9, (300, 500))
    values[7, 9] = np.nan
    data = xarray.DataArray(values, {"y": np.arange(300)}, ("y", "x"), name="t")
    encoding = {"dtype": "i2", "scale_factor": 0.125, "add_offset": 280.0, "_FillValue": -99}
    for options in {}, {"zlib": True, "chunksizes": (70, 90)}:
        data.to_netcdf("a.nc", encoding={"t": encoding | options})
        a = xarray.load_dataarray("a.nc").values
        np.testing.assert_array_equal(matmill.read("a.nc"), a, strict=True)
        matmill("multiply a.nc a.nc --transpose-a -o c.npy --host-memory 1MB")
        np.testing.assert_array_equal(np.load("c.npy"), a.T @ a)


def test_what_netcdf_never_wrote_is_missing(matmill, netcdf):
    with netcdf.Dataset("a.nc", "w") as file:
        axes = file.createDimension("y", 3), file.createDimension("x", 4)
        file.createVariable("x", "f4", axes, chunksizes=(1, 4))[:2] = A[:2]
    for operand in "a.nc", "a.nc:x":
        np.testing.assert_array_equal(matmill.read(operand), [*A[:2], [np.nan] * 4])
    assert not matmill("info a.nc").stderr
    matmill.refuses("info a.nc:y", 'no member "y"')


@pytest.mark.parametrize(("dtype", "name", "default"), [("u1", "u8", 255), ("i1", "i8", -127)])
def test_the_default_fill_of_bytes_is_ambiguous(matmill, netcdf, dtype, name, default):
    save_netcdf(netcdf, A.astype(dtype), {})
    found = matmill.read("a.nc")
    np.testing.assert_array_equal(found, A.astype("i1") if name == "i8" else A, strict=True)
    save_netcdf(netcdf, np.array([[default, 0]], dtype), {})
    matmill.refuses("convert a.nc c.npy", f"holds {default}", f"a.nc:v:type={name}")
    np.testing.assert_array_equal(matmill.read(f"a.nc:v:type={name}"), [[default, 0]])


def test_only_netcdf_has_default_fill_values(matmill):
    save_marked("a.h5", np.int16([[-32767, 0]]), {})
    np.testing.assert_array_equal(matmill.read("a.h5"), [[-32767, 0]])


def test_marks_are_compared_in_the_stored_type(matmill):
    save_marked("a.h5", np.array([[1e20, 0.1]], ">f4"), {"missing_value": 1e20, "valid_max": 0.1})
    np.testing.assert_array_equal(matmill.read("a.h5"), f4([[np.nan, 0.1]]), strict=True)
    save_marked("a.h5", np.uint8([[255, 254]]), {"_Unsigned": "false", "_FillValue": np.uint8(254)})
    np.testing.assert_array_equal(matmill.read("a.h5"), [[-1, np.nan]])
    save_marked("a.h5", [[2**60 + 1, 2]], {"_FillValue": 2**60})
    matmill.refuses("convert a.h5 c.npy", str(2**60 + 1), "exactly")
    np.testing.assert_array_equal(matmill.read("a.h5", "--type i64"), [[2**60 + 1, 2]])


@pytest.mark.parametrize(
    "attributes", [{"scale_factor": "0.5"}, {"add_offset": [1, 2]}, {"valid_range": 3}]
)
def test_an_attribute_that_cannot_be_followed_is_refused(matmill, attributes):
    save_marked("a.h5", A, attributes)
    matmill.refuses("info a.h5", *attributes, "correct or delete")


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("i4", {"rhdf5-NA.OK": [1]}),
        ("i8", {"rhdf5-NA.OK": [1]}),
        ("i1", {"rhdf5-NA.OK": [1], "storage.mode": np.bytes_(["logical"])}),
        ("i4", {"storage.mode": np.bytes_(["logical"])}),
        ("i2", {"missing-value-placeholder": np.int16(-32768)}),
    ],
)
def test_r_s_na_is_nan(matmill, dtype, attributes):
    stored = np.array([[1, np.iinfo(dtype).min], [0, 1]], dtype)
    save_marked("a.h5", stored, attributes, compression="gzip", shuffle=True)
    np.testing.assert_array_equal(matmill.read("a.h5"), [[1, np.nan], [0, 1]])
    assert ("transpose of R's" in matmill("info a.h5").stderr) == ("rhdf5-NA.OK" in attributes)
    save_marked("a.h5", stored, {})
    np.testing.assert_array_equal(matmill.read("a.h5"), stored)


@pytest.mark.parametrize(
    "header", [b"HDF5-based Julia Data Format, version 0.2.0", b"Julia data file (HDF5), version 0"]
)
def test_julia_reverses_the_axes(matmill, header):
    def save(**arrays):
        with h5py.File("a.jld2", "w", userblock_size=512, libver="v108") as file:
            file["_types/00000001"] = np.dtype("f8")
            file.update(arrays)
        with open("a.jld2", "r+b") as file:
            file.write(header)

    save(A=A.T, v=A[0])
    matmill("multiply a.jld2 a.jld2:v -o c.npy")
    np.testing.assert_array_equal(np.load("c.npy"), A @ A[0])
    save(A=A.T, S=np.zeros((), [("m", "i8"), ("n", "i8"), ("colptr", "i8")]))
    matmill.refuses("info a.jld2", '"S" (unreadable)', '"A" (3, 4)')


@pytest.mark.filterwarnings("ignore")
def test_anndata_is_its_x(matmill):
    anndata = pytest.importorskip("anndata")
    pandas = pytest.importorskip("pandas")
    sparse = scipy.sparse.csr_matrix
    others = {"obsm": {"X_umap": A[:, :2]}, "obsp": {"distances": sparse(np.eye(3))}}
    data = anndata.AnnData(A, **others)
    data.obs["age"] = pandas.array([1, None, 3], "Int64")
    data.write_h5ad("a.h5ad")
    np.testing.assert_array_equal(matmill.read("a.h5ad"), A)
    assert 'took "X"' in matmill("info a.h5ad").stderr
    for member in "obs/age", "obs/age/values":
        matmill.refuses(f"info a.h5ad:{member}", "nullable", "NaN")

    anndata.AnnData(sparse(A), obsm=others["obsm"]).write_h5ad("a.h5ad")
    for operand in "a.h5ad", "a.h5ad:X":
        np.testing.assert_array_equal(matmill.read(operand), A)
    np.testing.assert_array_equal(matmill.read("a.h5ad:obsm/X_umap"), A[:, :2])

    anndata.AnnData(obs=data.obs, obsm=others["obsm"]).write_h5ad("a.h5ad")
    matmill.refuses("info a.h5ad", 'no "X"')


def test_nothing_is_taken_in_place_of_a_matrix_that_cannot_be_read(matmill):
    sparse = scipy.sparse.csc_matrix(A)
    parts = {name: getattr(sparse, name) for name in ("data", "indices", "indptr")}
    np.savez("parts.npz", features=A, **{f"adj_{name}": part for name, part in parts.items()})
    matmill.refuses("info parts.npz", 'sparse matrix, "adj"')
    np.testing.assert_array_equal(matmill.read("parts.npz:features"), A)
    np.savez("coo.npz", coords=np.nonzero(A), data=A[A != 0], shape=A.shape, fill_value=0)
    matmill.refuses("info coo.npz", "sparse matrix")
    np.savez("pickled.npz", x=sparse, embedding=A)
    matmill.refuses("info pickled.npz", '"x" (unreadable)')
    matmill.refuses("info pickled.npz:x", "sparse", "save_npz")
    np.savez("object.npz", x={"a": A}, y=A[0])
    matmill.refuses("info object.npz", '"x" (unreadable)')

    for members in (
        {f"matrix/{name}": part for name, part in parts.items()},
        {"matrix/value/cidx": [0], "matrix/value/ridx": [0]},
        {"matrix": h5py.ExternalLink("other.h5", "a")},
    ):
        with h5py.File("a.h5", "w") as file:
            file.update(members, embedding=A)
        matmill.refuses("info a.h5", '"matrix')


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_the_later_of_two_members_with_one_name_is_read(matmill):
    np.savez("a.npz", x=A)
    with zipfile.ZipFile("a.npz", "a") as archive, archive.open("x.npy", "w") as member:
        np.save(member, -A)
    np.testing.assert_array_equal(matmill.read("a.npz"), np.load("a.npz")["x"])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_member_with_the_wrong_checksum_is_refused(matmill, save):
    save("a.npz", np.random.default_rng(1).normal(size=(199, 199)))
    data = bytearray(Path("a.npz").read_bytes())
    data[len(data) // 2] ^= 1
    Path("a.npz").write_bytes(data)
    for job in "convert a.npz c.npy", "gram a.npz -o c.npy --verify", "gram rows:a.np? -o c.npy":
        matmill.refuses(job, "a.npz cannot be read", "save it again")
