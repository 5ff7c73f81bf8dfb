"""Reads what another library stores in chunks, so that each chunk is unpacked once in a pass.

The library's threads ask for a few rows at a time. A band is the whole chunks that hold such rows,
and is kept until later ones take its place: in RAM if it fits, and else in a temporary file.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from matmill import _core
from matmill._array import array_at, copy_exactly
from matmill._layout import Shape
from matmill._types import integer_bound, numpy_dtype, stored_type

# Of a job's host budget, for each operand that is read this way.
SHARE = 1 / 6
_USUAL_BYTES = 128 << 20


class Box(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int

    def within(self, other: "Box") -> tuple[slice, slice]:
        """As an index into the other's entries."""
        return (
            slice(self.top - other.top, self.bottom - other.top),
            slice(self.left - other.left, self.right - other.left),
        )


class Chunked(Protocol):
    """A matrix, or a vector as one column."""

    shape: Shape
    dtype: np.dtype[Any]
    identity: str  # Empty if a later process could not recognise it.

    def band(self, wanted: Box, part_bytes: int) -> Box:
        """It holds the first row of `wanted`."""

    def parts(self, band: Box, part_bytes: int) -> Iterator[tuple[Box, NDArray[Any]]]:
        """They cover the band, each with about that many bytes, or one chunk."""


class _Band:
    def __init__(self, matrix: Chunked, box: Box, part_bytes: int, room: int) -> None:
        self.matrix = matrix
        self.box = box
        self.bytes = (box.bottom - box.top) * (box.right - box.left) * matrix.dtype.itemsize
        self._file = tempfile.TemporaryFile() if self.bytes > room else None  # noqa: SIM115
        self._parts: list[tuple[Box, NDArray[Any] | int]] = []
        for place, entries in matrix.parts(box, part_bytes):
            entries = entries.astype(matrix.dtype, order="C", casting="safe", copy=False)
            self._parts.append((place, self._file.tell() if self._file else entries))
            if self._file:
                self._file.write(entries.reshape(-1).view(np.uint8).data)
        if self._file:
            self._file.flush()

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def copy(self, wanted: Box, to: NDArray[Any]) -> None:
        """What it has of those entries."""
        for place, entries in self._parts:
            top, bottom = max(place.top, wanted.top), min(place.bottom, wanted.bottom)
            common = Box(top, bottom, max(place.left, wanted.left), min(place.right, wanted.right))
            if top >= bottom or common.left >= common.right:
                continue
            if isinstance(entries, int):
                assert self._file
                rows = np.empty((bottom - top, place.right - place.left), self.matrix.dtype)
                offset = entries + (top - place.top) * rows.strides[0]
                os.preadv(self._file.fileno(), [rows.reshape(-1).view(np.uint8).data], offset)
                place, entries = place._replace(top=top), rows
            copy_exactly(to[common.within(wanted)], entries[common.within(place)])


class Bands:
    """The cache of one operand, which its shards share."""

    def __init__(self, host_memory: int) -> None:
        self._room = int(host_memory * SHARE) or _USUAL_BYTES
        self._held: list[_Band] = []
        self._lock = threading.Lock()  # HDF5 and netCDF serve one thread at a time.

    def source(self, matrix: Chunked) -> _core.Source:
        type = streamed_type(matrix.dtype)

        def read(address: int, shape: Shape, strides: Shape, row: int, col: int) -> None:
            to = array_at(address, numpy_dtype(type), shape, strides)
            wanted = rest = Box(row, row + shape[0], col, col + shape[1])
            while rest.top < rest.bottom:
                band = self._band(matrix, rest)
                band.copy(wanted, to)
                rest = rest._replace(top=band.box.bottom)

        rows, cols = (*matrix.shape, 1)[:2]
        return _core.Source.reader(rows, cols, type, False, matrix.identity, read)

    def _band(self, matrix: Chunked, wanted: Box) -> _Band:
        with self._lock:
            for band in self._held:
                top, bottom, left, right = band.box
                holds = top <= wanted.top < bottom and left <= wanted.left < wanted.right <= right
                if band.matrix is matrix and holds:
                    return band
            # Threads that are behind still want the one before.
            while len(self._held) > 1 and sum(x.bytes for x in self._held) > self._room // 2:
                del self._held[0]
            part_bytes = self._room // 5
            band = _Band(matrix, matrix.band(wanted, part_bytes), part_bytes, self._room // 3)
            self._held.append(band)
            return band


def streamed_type(dtype: np.dtype[Any]) -> str:
    """Integers that matmill lacks are given to it as wider ones."""
    return stored_type(dtype) or ("i32" if (integer_bound(dtype) or 0) <= 2**31 else "i64")
