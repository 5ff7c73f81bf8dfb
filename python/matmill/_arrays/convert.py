"""Makes an ndarray of an array-like value, without losing its mask or its labels."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matmill._arrays.base import NumpyArray, copy_exactly
from matmill._labels import axis_of


def is_instance(value: object, module: str, name: str) -> bool:
    """No library is imported here: a caller who has one of its values has imported it."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def from_pandas(value: Any) -> NumpyArray | None:
    """None unless it is pandas' or xarray's."""
    if is_instance(value, "xarray", "DataArray"):
        array, indexes = NumpyArray(value), [value.indexes.get(name) for name in value.dims]
    elif is_instance(value, "pandas", "DataFrame"):
        array, indexes = NumpyArray(_entries(value)), value.axes
    elif is_instance(value, "pandas", "Series"):
        array, indexes = NumpyArray(_entries(value.to_frame())[:, 0]), value.axes
    elif is_instance(value, "pandas", "Index") or is_instance(
        value, "pandas.api.extensions", "ExtensionArray"
    ):
        return NumpyArray(_entries(sys.modules["pandas"].Series(value).to_frame())[:, 0])
    else:
        return None
    array.labels = tuple(None if index is None else axis_of(index) for index in indexes)
    return array


def _entries(frame: Any) -> NDArray[Any]:
    """In a type that holds every column, with NaN for NA."""
    dtypes = set(frame.dtypes)
    if len(dtypes) <= 1 and all(isinstance(x, np.dtype) and x.kind != "O" for x in dtypes):
        return np.asarray(frame)
    columns = [_column(name, column) for name, column in frame.items()]
    types = {column.dtype for column in columns}
    missing = frame.isna().to_numpy(bool)
    if missing.any() and not any(dtype.kind in "fc" for dtype in types):
        types.add(np.dtype(np.float64))
    entries = np.empty(frame.shape, np.result_type(*types), order="F")
    for index, column in enumerate(columns):
        copy_exactly(entries[:, index], column)
    if missing.any():
        entries[missing] = np.nan
    return entries


def _column(name: object, column: Any) -> NDArray[Any]:
    """With 0 for NA, which integers cannot hold."""
    dtype = getattr(column.dtype, "numpy_dtype", None)
    nullable = dtype is not None and dtype.kind in "biuf"
    values = column.to_numpy(dtype, na_value=0) if nullable else np.asarray(column)
    if values.dtype.kind not in "biufc":
        raise TypeError(
            f"column {name!r} is {column.dtype}, but matmill multiplies numbers; drop it, make it "
            "the index, or convert it with pandas.to_numeric"
        )
    return np.asarray(values)


def refuse_sparse(value: object) -> None:
    if hasattr(type(value), "todense"):
        method = "toarray" if hasattr(value, "toarray") else "todense"
        raise TypeError(
            f"a {type(value).__name__} is sparse, but matmill reads only SciPy's sparse matrices; "
            f"pass its .{method}(), or use its own @"
        )
