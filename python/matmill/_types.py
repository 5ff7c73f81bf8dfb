"""Element types, by matmill's names for them. The rules for products are the library's."""

import functools
import importlib
import re
from typing import Any

import numpy as np

# NumPy, ml_dtypes, PyTorch, CuPy and JAX agree on these names.
DTYPE_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "i8": "int8",
    "c64": "complex64",
    "c128": "complex128",
    "i32": "int32",
    "i64": "int64",
}
_TYPES = {name: type for type, name in DTYPE_NAMES.items()}
_READ_AS_F64 = {"bool", "uint8", "int16", "uint16", "uint32", "uint64"}

FP8 = {"e4m3", "e5m2"}
EIGHT_BIT = {*FP8, "i8"}
HALF = {"f16", "bf16"}
INTEGER = {"i8", "i32", "i64"}
COMPLEX = {"c64", "c128"}


def _dtype_name(dtype: Any) -> str:
    if isinstance(dtype, str) and (dtype in DTYPE_NAMES or dtype in _TYPES):
        return DTYPE_NAMES.get(dtype, dtype)
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)


@functools.cache
def stored_type(dtype: Any) -> str | None:
    """The type of an array's entries, or None for booleans and integers that are read as f64."""
    name = _dtype_name(dtype)
    if name not in _TYPES and name not in _READ_AS_F64:
        raise TypeError(f"matmill cannot multiply {dtype}; convert it to float64 or float32")
    return _TYPES.get(name)


@functools.cache
def item_size(dtype: Any) -> int:
    name = _dtype_name(dtype)
    return 1 if name == "bool" else int(re.findall(r"\d+", name)[0]) // 8


@functools.cache
def integer_bound(dtype: Any) -> int | None:
    """The largest magnitude of a type of integers or booleans; None for any other."""
    name = _dtype_name(dtype)
    if "int" not in name:
        return 1 if name == "bool" else None
    limits = np.iinfo(name)
    return max(-limits.min, limits.max)


def parse_type(option: str, dtype: Any) -> str:
    """The type that an option names, as matmill or as any of the array libraries would."""
    try:
        return _TYPES[_dtype_name(dtype)]
    except (KeyError, TypeError):
        wanted = ", ".join(DTYPE_NAMES)
        raise TypeError(f"{option} is {dtype!r}, but must be {wanted}, or such a dtype") from None


@functools.cache
def numpy_dtype(type: str) -> np.dtype[Any]:
    if type == "bf16" or type in FP8:
        try:
            importlib.import_module("ml_dtypes")  # It teaches NumPy their names.
        except ImportError:
            message = f'NumPy has no {type}; install ml_dtypes, or pass out_dtype="f32"'
            raise TypeError(message) from None
    return np.dtype(DTYPE_NAMES[type])
