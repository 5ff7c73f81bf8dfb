"""Fills an `out` that is assigned to slice by slice, such as h5py's or Zarr's."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from matmill._matrix import Matrix
from matmill._sources.bands import Box
from matmill._sources.lazy import boxes, chunk_shape
from matmill._types import stored_type

_USUAL_PART_BYTES = 32 << 20


def type_of(out: Any) -> str:
    if type := stored_type(out.dtype):
        return type
    raise TypeError(f"out is {out.dtype}, which no product has")


def assign(out: Any, into_file: Callable[[bytes], Any], host_memory: int) -> Any:
    """The result goes to a temporary file first, since `out` may be what a lazy operand reads, and
    its chunks are best written whole."""
    with tempfile.TemporaryDirectory(prefix="matmill-") as directory:
        result = into_file(os.fsencode(os.path.join(directory, "result.npy")))
        if not isinstance(result, Matrix):  # It is a dry run's plan.
            return result
        if not result.shape:
            out[()] = np.asarray(result)
            return out
        whole = Box(0, result.shape[0], 0, (*result.shape, 1)[1])
        part_bytes = host_memory // 4 or _USUAL_PART_BYTES
        for box in boxes(whole, chunk_shape(out), out.dtype.itemsize, part_bytes):
            index = box.within(whole)[: result.ndim]
            out[index] = np.asarray(result[index])
    return out
