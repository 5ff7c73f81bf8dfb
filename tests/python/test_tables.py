"""Masks, pandas' types and labels, and what a file's reader has to say."""

from pathlib import Path

import numpy as np
import pytest
from conftest import routes
from numpy.testing import assert_array_equal

import matmill

MASKED = np.ma.masked_equal([[1.0, 2.0], [3.0, 4.0]], 2)


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


class Variable:
    """As netCDF4's, whose entries come as a masked array."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


@pytest.mark.parametrize(
    "masked",
    [MASKED, Variable(), list(MASKED), [[MASKED[0], MASKED[1]]], [[1.0, np.ma.masked], [3, 4]]],
    ids=["array", "variable", "list", "nested-list", "constant"],
)
def test_a_mask_is_never_lost(masked):
    eye = np.eye(2)
    for arguments in {"a": masked}, {"b": masked}, {"add": masked}, {"a": [masked]}:
        with pytest.raises(ValueError, match=r"masked entries.*filled"):
            matmill.matmul(**{"a": eye, "b": eye, **arguments})
    assert_array_equal(matmill.matmul(np.ma.array(eye, mask=False), eye), eye)


def test_a_variable_of_netcdf4_keeps_its_mask():
    with pytest.importorskip("netCDF4").Dataset("a.nc", "w") as file:
        file.createDimension("x", 2)
        variable = file.createVariable("v", "f8", ("x", "x"), fill_value=-9)
        variable[:] = MASKED
        with pytest.raises(ValueError, match="masked entries"):
            matmill.gram(variable)
        assert matmill.gram(np.ma.filled(variable[:], np.nan))[1, 1] == 25


@pytest.mark.parametrize(
    ("dtype", "result"),
    [("Float32", "f4"), ("Float64", "f8"), ("Int64", "f8"), ("UInt8", "f8"), ("boolean", "f8")],
)
def test_na_is_nan(pd, dtype, result):
    frame = pd.DataFrame([[1, None], [1, 1]]).astype(dtype)
    ones = np.ones(2, np.float32)
    assert_array_equal(matmill.matmul(frame, ones), np.array([np.nan, 2], result), strict=True)
    for column in frame[1], frame[1].array, pd.Index(frame[1]):
        assert np.isnan(matmill.matmul(column, ones))
    assert matmill.matmul(frame[0], ones) == 2


def test_columns_of_several_types(pd):
    frame = pd.DataFrame({"x": [True, False], "y": [0.5, 2], "z": pd.array([3, 4], "Int16")})
    assert_array_equal(matmill.matmul(frame, np.ones(3)), [4.5, 6])
    with pytest.raises(ValueError, match="cannot hold exactly"):
        matmill.gram(frame.assign(z=[2**53 + 1, 0]))
    with pytest.raises(TypeError, match=r"column 'name' is .*make it the index"):
        matmill.gram(frame.assign(name=["a", "b"]))


@routes
def test_labels_that_differ_are_refused(pd, route):
    a = pd.DataFrame([[1.0, 10.0]], ["r"], ["x", "y"])
    b = pd.DataFrame([[2.0], [3.0]], ["y", "x"], ["c"])
    a.to_csv("a.csv")
    b.to_csv("b.csv")
    files = matmill.open("a.csv:header=yes,index=yes"), matmill.open("b.csv:header=yes,index=yes")
    for left, right, options in [
        (a, b, {}),
        (a.iloc[0], b["c"], {}),
        (a.T, b.T, {"transpose_a": True, "transpose_b": True}),
        (a, files[1], {}),
        (files[0], b, {}),
        (files[0].T, b, {"transpose_a": True}),
    ]:
        with pytest.raises(ValueError, match='index 0: "x" and "y"'):
            matmill.matmul(left, right, **options, **route)
    assert matmill.matmul(a, b.loc[a.columns], **route) == 23
    assert matmill.matmul(files[0], b.loc[a.columns], **route) == 23
    assert matmill.matmul(a, b.to_numpy(), **route) == 32


def test_the_labels_of_the_addend_count(pd):
    a = pd.DataFrame(np.eye(2), ["p", "q"], ["x", "y"])
    with pytest.raises(ValueError, match=r'rows of add and of a .* "q" and "p"'):
        matmill.matmul(a, np.eye(2), add=a[::-1])
    with pytest.raises(ValueError, match=r'columns of add .* "x" and "p"'):
        matmill.gram(a, add=a)
    assert_array_equal(matmill.gram(a, add=a @ a.T), 2 * np.eye(2))


def test_labels_that_only_count_go_by_position_unless_shuffled(pd):
    a = pd.DataFrame([[1.0, 10.0]])
    for index in ["x", "y"], ["V1", "V2"], [1, 2], [7, 9]:
        assert matmill.matmul(a, pd.Series([2.0, 3.0], index)) == 32
    for index in [1, 0], [0, 5]:
        with pytest.raises(ValueError, match="different labels"):
            matmill.matmul(a, pd.Series([2.0, 3.0], index))


def test_dates_match_those_that_to_csv_wrote(pd):
    frame = pd.DataFrame({"x": [0.5, 1.5]}, pd.date_range("2020-01-01", periods=2))
    frame.to_csv("a.csv")
    assert matmill.matmul(frame.T, "a.csv:header=yes,index=yes") == 2.5


def test_the_coordinates_of_xarray_are_labels():
    xarray = pytest.importorskip("xarray")
    a = xarray.DataArray([[1.0, 10.0]], {"k": ["x", "y"]}, ("m", "k"))
    assert matmill.matmul(a, a.T) == 101
    with pytest.raises(ValueError, match='"x" and "y"'):
        matmill.matmul(a, a.T[::-1])


def test_what_a_reader_leaves_out_is_a_warning_at_the_callers_line():
    Path("a.csv").write_text("Measured in May\n\nx,y\n1.5,2\n3,4\n")
    for call in (
        lambda: matmill.open("a.csv"),
        lambda: matmill.gram(["a.csv", "a.csv"]),
        lambda: matmill.open("normal:2x2") @ "a.csv",
    ):
        with pytest.warns(UserWarning, match="Measured in May") as caught:
            call()
        assert {warning.filename for warning in caught} == {__file__}


def test_a_result_with_labels(pd):
    a = pd.DataFrame([[1.0, 2], [3, 4], [5, 7]], pd.Index([7, 5, 9], name="id"), ["x", "y"])
    b = pd.DataFrame([[1, 0.5], [0, 2]], ["x", "y"], ["p", "q"])
    b.to_csv("b.csv")
    for right in b, matmill.open("b.csv:header=yes,index=yes"):
        pd.testing.assert_frame_equal(matmill.matmul(a, right, labels=True), a @ b)
    pd.testing.assert_frame_equal(matmill.matmul(a, b.to_numpy(), labels=True), a @ b.to_numpy())
    pd.testing.assert_series_equal(matmill.matmul(a, b["p"], labels=True), a @ b["p"])
    assert matmill.matmul(b["p"], b["q"], labels=True) == 0.5
    found = matmill.gram(a, transpose_a=True, normalize="correlation", labels=True)
    pd.testing.assert_frame_equal(found, a.corr())

    stored = matmill.matmul(a, b, out="c.csv", labels=True)
    assert Path("c.csv").read_text() == ",p,q\n7,1.0,4.5\n5,3.0,9.5\n9,5.0,16.5\n"
    assert_array_equal(stored, a @ b)
    for out in np.empty((3, 2)), "c.npy":
        with pytest.raises(ValueError, match="labels=True needs"):
            matmill.matmul(a, b, out=out, labels=True)


def test_labels_reach_selections_and_warnings(pd):
    a = pd.DataFrame([[1.0, 0], [3, 4], [0, 0]], ["p", "q", "flat"], ["x", "y"])
    expected = pd.DataFrame(
        {"row": [0, 1], "col": 1, "value": [3.0, 25], "row_label": ["p", "q"], "col_label": "q"}
    )
    found = matmill.matmul(a[:2], a.T, top_k=1, labels=True)
    pd.testing.assert_frame_equal(found, expected)
    matmill.matmul(a[:2], a.T, top_k=1, out="c.csv")
    pd.testing.assert_frame_equal(pd.read_csv("c.csv"), expected)
    assert list(matmill.matmul(a, [1.0, 1], top_k=2, labels=True)["col_label"]) == ["q", "p"]
    assert list(matmill.matmul(a, a.T, threshold=9, labels=True)["row_label"]) == ["q"]
    with pytest.warns(RuntimeWarning, match="flat"):
        matmill.gram(a, normalize="cosine")
