"""Reads what another library stores in chunks, so that each chunk is unpacked once in a pass.

The library's threads ask for a few rows at a time. A band is the whole chunks that hold such rows,
and is kept until later ones take its place: in RAM if it fits, and else in a temporary file. If
the library allows it, a thread that would wait for a band unpacks the next one meanwhile.
"""

import contextlib
import functools
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from matmill import _core
from matmill._arrays.base import array_at, copy_exactly
from matmill._arrays.layout import Shape
from matmill._sources.allocators import Loaders, Slack
from matmill._sources.spills import Box as Box
from matmill._sources.spills import ColumnSpill, Files, Spill, Strips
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


class Need(NamedTuple):
    """What a library must hold to read a matrix."""

    standing: int  # For as long as the matrix is open.
    unpacking: int  # For each thread that reads it, however little that asks for.
    cause: str  # Of the larger, with its cure.


class Chunked(Protocol):
    """A matrix, or a vector as one column."""

    shape: Shape
    dtype: np.dtype[Any]
    identity: str  # Empty if a later process could not recognise it.
    concurrent: bool  # Whether two threads can read it at once.
    pooled: bool  # Whether its parts lie in a pool that grows by far more than is kept in it.
    by_columns: bool  # Whether its parts are a few columns wide, and can start at any column.
    need: Need

    def band(self, wanted: Box, part_bytes: int) -> Box:
        """It holds the first row of `wanted`."""

    def parts(self, band: Box, part_bytes: int) -> Iterator[tuple[Box, NDArray[Any]]]:
        """They cover the band, each with about that many bytes, or one chunk."""


class _Band:
    def __init__(self, matrix: Chunked, box: Box, room: int, files: Files, strips: Strips) -> None:
        self.matrix = matrix
        self.box = box
        self.bytes = (box.bottom - box.top) * (box.right - box.left) * matrix.dtype.itemsize
        self._spill: Spill | None = None
        if self.bytes > room:
            dtype = matrix.dtype
            self._spill = (
                ColumnSpill(dtype, files, box, strips) if matrix.by_columns else Spill(dtype, files)
            )
        self._parts: list[tuple[Box, NDArray[Any]]] = []
        self.shares = [box]  # One for each thread that loads it.
        self.loaded = False
        self.followed = False  # Whether the band below it has been tried.

    def halve(self) -> None:
        """If it is large enough to repay a second thread."""
        middle = (self.box.left + self.box.right) // 2
        if self.matrix.by_columns and self._spill and middle > self.box.left:
            self.shares = [self.box._replace(right=middle), self.box._replace(left=middle)]

    def load(self, share: Box, part_bytes: int, slack: Slack) -> None:
        dtype, copy = self.matrix.dtype, self.matrix.pooled
        for place, entries in self.matrix.parts(share, part_bytes):
            if self._spill:
                self._spill.store(place, entries)
                slack.trim()
            else:
                self._parts.append((place, entries.astype(dtype, "C", "safe", copy=copy)))

    def has(self, matrix: Chunked, wanted: Box) -> bool:
        """Of its first row."""
        top, bottom, left, right = self.box
        holds = top <= wanted.top < bottom and left <= wanted.left < wanted.right <= right
        return self.matrix is matrix and holds

    def copy(self, wanted: Box, to: NDArray[Any]) -> None:
        """What it has of those entries."""
        if self._spill:
            self._spill.copy(wanted, to)
        for place, entries in self._parts:
            if common := place.common(wanted):
                copy_exactly(to[common.within(wanted)], entries[common.within(place)])


class Bands:
    """The cache of one operand, which its shards share."""

    def __init__(self, host_memory: int) -> None:
        self.host_memory = host_memory
        self.needs: list[Need] = []  # One for each shard.
        self._room = int(host_memory * _SHARE) or _USUAL_BYTES
        self._largest_part = self._part_bytes = min(self._room // 5, _MOST_PART_BYTES)
        self._most_loading = 2
        self._held: list[_Band] = []
        self._files = Files()
        self._strips = Strips(min(self._room // 3, _MOST_PART_BYTES))
        self._loading = 0  # Threads.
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
        box = matrix.band(wanted, self._room // 5)
        band = _Band(matrix, box, self._room // 3, self._files, self._strips)
        # A second thread has no band to read ahead at the start, or at the end.
        if self._loading + 2 <= self._most_loading and (
            not before or band.box.bottom == matrix.shape[0]
        ):
            band.halve()
        self._held.append(band)
        self._loading += len(band.shares)
        return band

    def _load(self, band: _Band) -> _Band:
        try:
            self._slack.check()
            self._loaders.run(
                [
                    functools.partial(band.load, x, self._part_bytes, self._slack)
                    for x in band.shares
                ]
            )
            band.loaded = True
        finally:
            with self._changed:
                if not band.loaded:
                    self._held.remove(band)
                self._loading -= len(band.shares)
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
