"""Temporary files for bands that do not fit in RAM. A band comes in parts, and is read by rows."""

import contextlib
import itertools
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from matmill._arrays.base import copy_exactly

# What is read back from a file of rows at a time.
_READ_BYTES = 1 << 20
# NumPy transposes twice as fast if a cache line of each column fits in L1.
_TRANSPOSED_COLUMNS = 384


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

    def common(self, other: "Box") -> "Box | None":
        top, bottom = max(self.top, other.top), min(self.bottom, other.bottom)
        left, right = max(self.left, other.left), min(self.right, other.right)
        return Box(top, bottom, left, right) if top < bottom and left < right else None


def _bytes(entries: NDArray[Any]) -> memoryview:
    return entries.reshape(-1).view(np.uint8).data


class Files:
    """An operand's temporary files. Writing over an old one saves the kernel finding new pages."""

    def __init__(self) -> None:
        self._spare: list[IO[bytes]] = []

    def __del__(self) -> None:
        for file in self._spare:
            with contextlib.suppress(OSError):  # A write that failed is tried again.
                file.close()

    def take(self) -> IO[bytes]:
        try:
            file = self._spare.pop()
        except IndexError:
            return tempfile.TemporaryFile()
        file.seek(0)
        return file

    def give_back(self, files: Iterable[IO[bytes]]) -> None:
        self._spare += files


class Spill:
    """Keeps each part by rows. Several threads can store parts, and later read them."""

    def __init__(self, dtype: np.dtype[Any], pool: Files) -> None:
        self._dtype = dtype
        self._pool = pool
        self._parts: list[tuple[Box, int, int]] = []  # With their descriptors and offsets.
        # One for each thread that stores parts, since a file takes one write at a time.
        self._files: dict[int, IO[bytes]] = {}

    def __del__(self) -> None:
        self._pool.give_back(self._files.values())

    def _row_bytes(self, place: Box) -> int:
        return (place.right - place.left) * self._dtype.itemsize

    def _as_stored(self, place: Box, entries: NDArray[Any]) -> Iterator[NDArray[Any]]:
        yield entries

    def store(self, place: Box, entries: NDArray[Any]) -> None:
        if (thread := threading.get_ident()) not in self._files:
            self._files[thread] = self._pool.take()
        file = self._files[thread]
        self._parts.append((place, file.fileno(), file.tell()))
        for piece in self._as_stored(place, entries):
            file.write(_bytes(piece.astype(self._dtype, order="C", casting="safe", copy=False)))
        file.flush()

    def copy(self, wanted: Box, to: NDArray[Any]) -> None:
        """What it has of those entries."""
        for place, file, offset in self._parts:
            if common := place.common(wanted):
                self._read(file, offset, place, common, to[common.within(wanted)])

    def _read(self, file: int, offset: int, place: Box, wanted: Box, to: NDArray[Any]) -> None:
        """From the part that lies at that offset in the file."""
        width, row_bytes = place.right - place.left, self._row_bytes(place)
        direct = to.flags.c_contiguous and to.dtype == self._dtype and to.shape[1] == width
        height = max(_READ_BYTES // row_bytes, 1)
        for top in range(0, len(to), height):
            some = to[top : top + height]
            rows = some if direct else np.empty((len(some), width), self._dtype)
            os.preadv(file, [_bytes(rows)], offset + (wanted.top + top - place.top) * row_bytes)
            if not direct:
                copy_exactly(some, rows[:, wanted.within(place)[1]])


class _Strip:
    def __init__(self) -> None:
        self.key: object = None
        self.users = 0
        self.filling = threading.Lock()
        self.columns: NDArray[Any] | None = None  # Once it is filled.
        self.memory = np.empty(0, np.uint8)


class Strips:
    """The two strips that an operand's spills have read last, each of about `size` bytes."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._strips = [_Strip(), _Strip()]  # The older comes first.
        self._freed = threading.Condition()

    def _find(self, key: object) -> _Strip | None:
        found = [x for x in self._strips if x.key == key] + [x for x in self._strips if not x.users]
        return found[0] if found else None

    @contextlib.contextmanager
    def using(self, key: object) -> Iterator[_Strip]:
        with self._freed:
            while not (strip := self._find(key)):
                self._freed.wait()
            if strip.key != key:
                strip.key, strip.columns = key, None
            strip.users += 1
            self._strips.sort(key=lambda x: x is strip)
        try:
            yield strip
        finally:
            with self._freed:
                strip.users -= 1
                self._freed.notify_all()


class ColumnSpill(Spill):
    """For parts of a few long columns, of which each row would take a short read from every one.

    The band is cut into strips of many rows, which are read whole and kept. What a part has of one
    strip is a tile, and is stored by columns, so it takes one read and is transposed only once.
    """

    def __init__(self, dtype: np.dtype[Any], pool: Files, band: Box, strips: Strips) -> None:
        super().__init__(dtype, pool)
        self._band = band
        self._strips = strips
        self._name = object()  # A strip that referred to the spill would keep its file.
        # Odd, so that the entries of a row fall in different sets of the processor's cache.
        self._height = (max(strips.size // self._row_bytes(band), 1) - 1) | 1

    def _strip_top(self, row: int) -> int:
        return row - (row - self._band.top) % self._height

    def _as_stored(self, place: Box, entries: NDArray[Any]) -> Iterator[NDArray[Any]]:
        # The whole tiles lie between these rows, and a shorter one may come before and after.
        first = min(self._strip_top(place.top + self._height - 1), place.bottom)
        end = max(self._strip_top(place.bottom), first)
        cuts = (row - place.top for row in (place.top, first, end, place.bottom))
        for top, bottom in itertools.pairwise(cuts):
            if height := min(self._height, bottom - top):
                yield entries[top:bottom].T.reshape(entries.shape[1], -1, height).swapaxes(0, 1)

    def copy(self, wanted: Box, to: NDArray[Any]) -> None:
        if not (had := self._band.common(wanted)):
            return
        for top in range(self._strip_top(had.top), had.bottom, self._height):
            box = self._band._replace(top=top, bottom=min(top + self._height, self._band.bottom))
            bottom = min(box.bottom, had.bottom)
            with self._strips.using((self._name, top, had.left, had.right)) as strip:
                with strip.filling:
                    if strip.columns is None:
                        strip.columns = self._gather(box, had, strip)
                for left in range(had.left, had.right, _TRANSPOSED_COLUMNS):
                    right = min(left + _TRANSPOSED_COLUMNS, had.right)
                    some = Box(max(top, had.top), bottom, left, right)
                    copy_exactly(to[some.within(wanted)], strip.columns.T[some.within(box)])

    def _gather(self, box: Box, wanted: Box, strip: _Strip) -> NDArray[Any]:
        """Reads the tiles in that box that have any of the wanted columns."""
        top, bottom, left, _ = box
        size = (bottom - top) * self._row_bytes(box)
        if len(strip.memory) < size:
            strip.memory = np.empty(max(size, self._strips.size), np.uint8)
        memory = strip.memory.data
        columns = strip.memory[:size].view(self._dtype).reshape(-1, bottom - top)
        itemsize, column_bytes = columns.itemsize, columns[0].nbytes
        for (first, end, start, stop), file, offset in self._parts:
            if first >= bottom or end <= top or start >= wanted.right or stop <= wanted.left:
                continue
            offset += max(top - first, 0) * (stop - start) * itemsize
            if first <= top and end >= bottom:
                to = memory[(start - left) * column_bytes : (stop - left) * column_bytes]
                os.preadv(file, [to], offset)
                continue
            some = columns[start - left : stop - left, max(first - top, 0) : end - top]
            tile = np.empty(some.shape, self._dtype)
            os.preadv(file, [_bytes(tile)], offset)
            some[...] = tile
        return columns
