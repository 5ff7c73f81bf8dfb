"""Lets pyarrow parse a Parquet footer a few row groups at a time.

A footer describes each column of each row group, and pyarrow holds about 1 KB for each that it has
parsed. So the footer is cut into sections of whole row groups, and pyarrow gets one section between
the bytes that come before and after them all. Finding the cuts takes only skipping values in
Thrift's compact protocol. Nothing is interpreted but each group's number of rows.
"""

import array
import bisect
import functools
import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

# A section ends with the row group that brings it to this size.
_SECTION_BYTES = 96 << 10
_WINDOW_BYTES = 256 << 10
_MOST_DEPTH = 64
_MAGIC = b"PAR1"

# Thrift's types. In a field, a boolean is its type alone.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT, _UUID = range(
    1, 14
)
_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8, _UUID: 16}
# Fields of parquet.thrift: FileMetaData.row_groups and RowGroup.num_rows.
_ROW_GROUPS, _NUM_ROWS = (4, _LIST), (3, _I64)


@functools.cache
def _usual_struct() -> re.Pattern[bytes]:
    """Matches a struct like those that describe a column, several times as fast as _Thrift skips
    one. No alternative starts as another does, so a match ends where the struct does."""

    def header(*types: int) -> bytes:
        return b"[%s]" % re.escape(bytes(i << 4 | x for i in range(1, 16) for x in types))

    def short_list(type: int, element: bytes) -> bytes:
        return b"|".join(b"\\x%x%x(?:%s){%d}" % (n, type, element, n) for n in range(5))

    integer = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
    number = header(_I16, _I32, _I64) + integer
    binary = b"(?:%s|%s\\x18)" % (header(_BINARY), header(_LIST))  # Or a list of one.
    binary += b"(?:%s)" % b"|".join(b"\\x%02x.{%d}" % (n, n) for n in range(128))
    lists = [short_list(_I32, integer), short_list(_I64, integer)]
    lists.append(short_list(_STRUCT, b"(?:%s)*\\x00" % number))
    flat = [number, binary, b"%s(?:%s)" % (header(_LIST), b"|".join(lists)), header(_TRUE, _FALSE)]
    struct = b"(?:%s)*\\x00" % b"|".join(flat)
    for _ in range(2):
        struct = b"(?:%s|%s%s)*\\x00" % (b"|".join(flat), header(_STRUCT), struct)
    return re.compile(struct, re.DOTALL)


class _Thrift:
    """Walks over the values in a range of a file. Raises ValueError where there is no value."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self.at = start
        self._file, self._end = file, end
        self._window, self._window_at = b"", start

    def _advance(self, count: int) -> None:
        self.at += count
        if self.at > self._end:
            raise ValueError("it ends within a value")

    def _byte(self) -> int:
        if self.at - self._window_at >= len(self._window):
            self._window_at = self.at
            size = min(_WINDOW_BYTES, self._end - self.at)
            self._window = os.pread(self._file.fileno(), size, self.at)
            if not self._window:
                raise ValueError("it ends within a value")
        self.at += 1
        return self._window[self.at - 1 - self._window_at]

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            value |= ((byte := self._byte()) & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number has over ten bytes")

    def integer(self) -> int:
        zigzag = self._varint()
        return (zigzag >> 1) ^ -(zigzag & 1)

    def list_header(self) -> tuple[int, int]:
        """The number of elements, and their type."""
        count, type = divmod(self._byte(), 16)
        return self._varint() if count == 15 else count, type

    def fields(self) -> Iterator[tuple[int, int]]:
        """The id and type of each in a struct, but for booleans. The caller takes its value."""
        id = 0
        while header := self._byte():
            step, type = divmod(header, 16)
            id = id + step if step else self.integer()
            if type not in (_TRUE, _FALSE):
                yield id, type

    def skip(self, type: int, depth: int = 0) -> None:
        if depth > _MOST_DEPTH:
            raise ValueError("it is nested too deeply")
        if type == _STRUCT:
            # A column is described by an element of a list, in the schema and in a row group.
            usual = depth == 1 and _usual_struct().match(self._window, self.at - self._window_at)
            if usual:
                self.at = self._window_at + usual.end()
                return
            for _, inner in self.fields():
                self.skip(inner, depth + 1)
        elif type in (_I16, _I32, _I64):
            self._varint()
        elif type in (_LIST, _SET):
            count, inner = self.list_header()
            for _ in range(count):
                self.skip(inner, depth + 1)
        elif type == _MAP:
            count = self._varint()
            types = divmod(self._byte(), 16) if count else (0, 0)
            for index in range(2 * count):
                self.skip(types[index % 2], depth + 1)
        elif type == _BINARY or type in _SIZES:
            self._advance(_SIZES.get(type) or self._varint())
        else:
            raise ValueError(f"a value has the unknown type {type}")


class Section(NamedTuple):
    groups: range
    place: range  # Of its bytes in the file.


class Footer:
    """Where a file's row groups are described, and which rows they have."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.starts = array.array("q", [0])  # Each group's first row, and then the number of rows.
        self.sections: list[Section] = []  # At least one.
        with open(path, "rb") as file:
            end = os.fstat(file.fileno()).st_size - 8
            last = os.pread(file.fileno(), 8, max(end, 0))
            start = end - int.from_bytes(last[:4], "little")
            if last[4:] != _MAGIC or start < len(_MAGIC):
                raise ValueError(f"{path} has no Parquet footer; it may have been cut short")
            try:
                self._head = range(start, self._cut(_Thrift(file, start, end)))
            except ValueError as error:
                raise ValueError(f"the footer of {path} is damaged: {error}") from None
        self._tail = range(self.sections[-1].place.stop, end)

    def _cut(self, thrift: _Thrift) -> int:
        """Returns where the list of row groups starts."""
        for field in thrift.fields():
            if field == _ROW_GROUPS:
                break
            thrift.skip(field[1])
        else:
            raise ValueError("it has no list of row groups")
        list_at = thrift.at
        count, _ = thrift.list_header()
        first, first_at = 0, thrift.at
        for group in range(count):
            if thrift.at - first_at >= _SECTION_BYTES:
                self.sections.append(Section(range(first, group), range(first_at, thrift.at)))
                first, first_at = group, thrift.at
            rows = -1
            for field in thrift.fields():
                if field == _NUM_ROWS:
                    rows = thrift.integer()
                else:
                    thrift.skip(field[1])
            if not 0 <= rows < 2**63 - self.starts[-1]:
                raise ValueError(f"row group {group} has no valid number of rows")
            self.starts.append(self.starts[-1] + rows)
        self.sections.append(Section(range(first, count), range(first_at, thrift.at)))
        return list_at

    def section_of(self, group: int) -> Section:
        return self.sections[bisect.bisect(self.sections, group, key=lambda x: x.groups.stop)]

    def size_with(self, section: Section) -> int:
        return len(self._head) + len(section.place) + len(self._tail)

    def file_with(self, section: Section) -> bytes:
        """A Parquet file with no data, whose footer has only that section's row groups."""
        count = len(section.groups)
        header = bytearray([0xF0 | _STRUCT])
        while count >= 0x80:
            header.append(count & 0x7F | 0x80)
            count >>= 7
        header.append(count)
        with open(self.path, "rb") as file:
            head, groups, tail = (
                os.pread(file.fileno(), len(place), place.start)
                for place in (self._head, section.place, self._tail)
            )
        size = len(head) + len(header) + len(groups) + len(tail)
        return b"".join((_MAGIC, head, header, groups, tail, size.to_bytes(4, "little"), _MAGIC))
