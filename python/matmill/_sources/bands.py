"""Reads what another library stores in chunks, so that each chunk is unpacked once in a pass.

The library's threads ask for a few rows at a time. A band is the whole chunks that hold such rows,
and is kept until later ones take its place: in RAM if it fits, and else in a temporary file. If
the library allows it, a thread that would wait for a band unpacks the next one meanwhile.
"""

import contextlib
import math
import os
import tempfile
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from matmill import _core
from matmill._array import array_at, copy_exactly
from matmill._layout import Shape
from matmill._sources.allocators import Loaders, Slack
from matmill._types import integer_bound, numpy_dtype, stored_type

# Of a job's host budget, for each operand that is read this way.
_SHARE = 1 / 6
# Without a budget: the cache, and the freed memory that may be kept.
_USUAL_BYTES = 128 << 20
_USUAL_SLACK_BYTES = 512 << 20

# The least that is left to the libraries if the budget allows, for what they do not declare.
_LIBRARY_BYTES = 80 << 20
# They get nothing out of this much, so that a small budget still leaves the job its panels.
_JOB_BYTES = 16 << 20
# The libraries' code as it is first run, and their threads. A third is for freed memory.
_FIXED_BYTES = 12 << 20
# Operands that need no more than this are never refused, since none would fit a tiny budget.
_TOLERATED_BYTES = 40_000_000

# A part that is being unpacked is held packed, unpacked, in the library's result and in its copy.
COPIES = 4
_MOST_PART_BYTES = 32 << 20
# What is read back from a temporary file at a time.
_STRIP_BYTES = 1 << 20


class Need(NamedTuple):
    """What a library must hold to read a matrix."""

    standing: int  # For as long as the matrix is open.
    unpacking: int  # For each thread that reads it, however little that asks for.
    cause: str  # Of the larger, with its cure.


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
    concurrent: bool  # Whether two threads can read it at once.
    pooled: bool  # Whether its parts lie in a pool that grows by far more than is kept in it.
    need: Need

    def band(self, wanted: Box, part_bytes: int) -> Box:
        """It holds the first row of `wanted`."""

    def parts(self, band: Box, part_bytes: int) -> Iterator[tuple[Box, NDArray[Any]]]:
        """They cover the band, each with about that many bytes, or one chunk."""


class _Band:
    def __init__(self, matrix: Chunked, box: Box, room: int) -> None:
        self.matrix = matrix
        self.box = box
        self.bytes = (box.bottom - box.top) * (box.right - box.left) * matrix.dtype.itemsize
        self._file = tempfile.TemporaryFile() if self.bytes > room else None  # noqa: SIM115
        self._parts: list[tuple[Box, NDArray[Any] | int]] = []
        self.loaded = False
        self.followed = False  # Whether the band below it has been tried.

    def load(self, part_bytes: int) -> None:
        copy = self.matrix.pooled and not self._file
        for place, entries in self.matrix.parts(self.box, part_bytes):
            entries = entries.astype(self.matrix.dtype, order="C", casting="safe", copy=copy)
            self._parts.append((place, self._file.tell() if self._file else entries))
            if self._file:
                self._file.write(entries.reshape(-1).view(np.uint8).data)
        if self._file:
            self._file.flush()
        self.loaded = True

    def has(self, matrix: Chunked, wanted: Box) -> bool:
        """Of its first row."""
        top, bottom, left, right = self.box
        holds = top <= wanted.top < bottom and left <= wanted.left < wanted.right <= right
        return self.matrix is matrix and holds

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
                self._read(entries, place, common, to[common.within(wanted)])
            else:
                copy_exactly(to[common.within(wanted)], entries[common.within(place)])

    def _read(self, offset: int, place: Box, wanted: Box, to: NDArray[Any]) -> None:
        """From the part that lies at that offset in the file."""
        assert self._file
        width, dtype = place.right - place.left, self.matrix.dtype
        direct = to.flags.c_contiguous and to.dtype == dtype and to.shape[1] == width
        height = max(_STRIP_BYTES // (width * dtype.itemsize), 1)
        for top in range(0, len(to), height):
            strip = to[top : top + height]
            rows = strip if direct else np.empty((len(strip), width), dtype)
            start = offset + (wanted.top + top - place.top) * width * dtype.itemsize
            os.preadv(self._file.fileno(), [rows.reshape(-1).view(np.uint8).data], start)
            if not direct:
                copy_exactly(strip, rows[:, wanted.within(place)[1]])


class Bands:
    """The cache of one operand, which its shards share."""

    def __init__(self, host_memory: int) -> None:
        self.host_memory = host_memory
        self.needs: list[Need] = []  # One for each shard.
        self._room = int(host_memory * _SHARE) or _USUAL_BYTES
        self._largest_part = self._part_bytes = min(self._room // 5, _MOST_PART_BYTES)
        self._most_loading = 2
        self._held: list[_Band] = []
        self._loading = 0
        self._loaders = Loaders()
        self._slack = Slack(_USUAL_SLACK_BYTES)
        self._changed = threading.Condition()

    def standing_bytes(self) -> int:
        """Two shards stay open, while a third is being opened."""
        return sum(sorted(need.standing for need in self.needs)[-3:])

    def unpacking_bytes(self) -> int:
        """For one thread that reads one chunk at a time."""
        return max(need.unpacking for need in self.needs)

    def wanted_bytes(self) -> int:
        """For two that read whole parts."""
        return 2 * max(self.unpacking_bytes(), COPIES * self._largest_part)

    def allow(self, spare: int) -> None:
        """Has the library unpack within so many bytes more than the least."""
        least = self.unpacking_bytes()
        self._most_loading = 2 if spare >= least else 1
        self._part_bytes = min(self._largest_part, (least + spare) // (self._most_loading * COPIES))
        # The heaps may keep all but what one thread is using.
        in_use = max(least, COPIES * self._part_bytes)
        self._slack.allowed = least + spare - in_use + _FIXED_BYTES // 3

    def source(self, matrix: Chunked) -> _core.Source:
        type = streamed_type(matrix.dtype)
        self.needs.append(matrix.need)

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
        band = None
        while True:
            with self._changed:
                if band is None or not (band.loaded or band in self._held):
                    band = self._find(matrix, wanted)
                if band and band.loaded:
                    return band
                box = self._following(band, wanted) if band else wanted
                if not box or self._loading >= (self._most_loading if matrix.concurrent else 1):
                    self._changed.wait()
                    continue
                new = self._admit(matrix, box)
            if not band:
                return self._load(new)
            # An error is for the thread that wants those entries, which may be none.
            with contextlib.suppress(Exception):
                self._load(new)

    def _find(self, matrix: Chunked, wanted: Box) -> _Band | None:
        return next((band for band in self._held if band.has(matrix, wanted)), None)

    def _following(self, band: _Band, wanted: Box) -> Box | None:
        """What will be wanted after a band, if the matrix is being read from the top down."""
        matrix, (top, bottom, _, _) = band.matrix, band.box
        after = wanted._replace(top=bottom, bottom=bottom + 1)
        if band.followed or bottom == matrix.shape[0] or self._find(matrix, after):
            return None
        return after if self._find(matrix, wanted._replace(top=top - 1)) else None

    def _admit(self, matrix: Chunked, wanted: Box) -> _Band:
        # Threads that are behind still want the one before.
        for old in self._held[: -1 - self._loading]:
            if old.loaded and sum(x.bytes for x in self._held) > self._room // 2:
                self._held.remove(old)
        if before := self._find(matrix, wanted._replace(top=wanted.top - 1)):
            before.followed = True
        self._held.append(_Band(matrix, matrix.band(wanted, self._room // 5), self._room // 3))
        self._loading += 1
        return self._held[-1]

    def _load(self, band: _Band) -> _Band:
        try:
            self._slack.check()
            self._loaders.run(lambda: band.load(self._part_bytes))
        finally:
            with self._changed:
                if not band.loaded:
                    self._held.remove(band)
                self._loading -= 1
                self._changed.notify_all()
        return band


def reserve(host_memory: int, operands: Sequence[Bands]) -> int:
    """Gives the part of a job's budget that goes to those caches and the libraries behind them,
    and holds each to its share. Raises ValueError if the budget cannot hold what they need."""
    caches = [cache for cache in operands if cache.needs]
    if not caches or not host_memory:
        return 0
    own = len(caches) * int(host_memory * _SHARE)
    standing = sum(cache.standing_bytes() for cache in caches)
    unpacking = sum(cache.unpacking_bytes() for cache in caches)
    least = _FIXED_BYTES + standing + unpacking
    enough = math.ceil((least + _JOB_BYTES) / (1 - len(caches) * _SHARE))
    if host_memory < enough and standing + unpacking > _TOLERATED_BYTES:
        needs = (need for cache in caches for need in cache.needs)
        cause = max(needs, key=lambda need: need.standing + need.unpacking).cause
        raise ValueError(
            f"the host budget is {host_memory} bytes, but this job needs "
            f"{math.ceil(enough / 1e6)}MB, since {cause}"
        )
    rest = host_memory - own
    wanted = max(_FIXED_BYTES + sum(cache.wanted_bytes() for cache in caches), _LIBRARY_BYTES)
    libraries = max(standing + min((rest - standing) * 2 // 3, wanted), least)
    libraries = min(libraries, max(rest - _JOB_BYTES, 0))
    for cache in caches:
        cache.allow(max(libraries - least, 0) // len(caches))
    return own + libraries


def streamed_type(dtype: np.dtype[Any]) -> str:
    """Integers that matmill lacks are given to it as wider ones."""
    return stored_type(dtype) or ("i32" if (integer_bound(dtype) or 0) <= 2**31 else "i64")
