"""Zarr stores and Parquet files, through the libraries that own those formats."""

import bisect
import contextlib
import functools
import importlib
import itertools
import os
import re
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matmill._arrays.base import copy_exactly
from matmill._sources.bands import COPIES, Box, Chunked, Need
from matmill._sources.footers import Footer, Section
from matmill._sources.lazy import Sliced, files_identity
from matmill._warnings import warn

_ZARR_MARKS = (b"zarr.json", b".zarray", b".zgroup")

# Of a parsed footer: for each column of each row group, and for each column of an open file.
_COLUMN_CHUNK_BYTES = 900
_COLUMN_BYTES = 4000
# Those that are kept, and one that is being parsed.
_PARSED_SECTIONS = 3
# What most writers allow a page or a dictionary. A footer does not give their sizes.
_PAGE_BYTES = 1 << 20
_BUFFER_BYTES = 1 << 16
# Arrow holds several times a batch of lists while it decodes one, and larger ones are no faster.
_BATCH_BYTES, _LARGEST_LISTS_BYTES = 1 << 20, 2 << 20
_MOST_COLUMNS = 64
# About what Arrow's pool keeps for each thread that has used it.
_POOL_BYTES = 8 << 20


def _is_zarr(path: bytes) -> bool:
    return any(os.path.exists(os.path.join(path, mark)) for mark in _ZARR_MARKS)


def is_store(path: bytes) -> bool:
    if not os.path.isfile(path):
        return _is_zarr(path)
    with open(path, "rb") as file:
        return file.read(5) == b"PAR1\x15"


def open_store(path: bytes, member: str | None, quiet: bool) -> Chunked:
    """`member` is an array of a Zarr group, or the names of Parquet columns with commas between."""
    name = os.fsdecode(path)
    return _open_zarr(name, member) if _is_zarr(path) else _Parquet(name, member, quiet)


def _library(module: str, extra: str, path: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(
            f"reading {path} needs {module}: pip install 'matmill[{extra}]'"
        ) from None


def _open_zarr(path: str, member: str | None) -> Chunked:
    zarr = _library("zarr", "zarr", path)
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Group):
        if member is None or member not in node:
            names = ", ".join(itertools.islice(sorted(node), 20))
            raise ValueError(f"{path} is a Zarr group, so write {path}:NAME with one of {names}")
        node = node[member]
    elif member is not None:
        raise ValueError(f"{path} is one Zarr array, which has no member {member!r}")
    if isinstance(node, zarr.Group) or node.ndim not in (1, 2):
        raise ValueError(f"{path}:{member or ''} is not an array with one or two axes")
    # xarray's and AnnData's conventions, which Zarr itself does not apply.
    marks = {key: node.attrs.get(key) for key in ("scale_factor", "add_offset", "missing_value")}
    if "_ARRAY_DIMENSIONS" in node.attrs or "_FillValue" in node.attrs:
        fill = node.attrs.get("_FillValue", node.fill_value)
        marks["_FillValue"] = None if _is_nan(fill) else fill
    if found := [key for key, value in marks.items() if value is not None]:
        raise ValueError(
            f"{path}:{member or ''} has a {found[0]}, so its entries are not what it stores; open "
            "it with xarray.open_zarr, and pass the variable"
        )
    return Sliced(node)


def _is_nan(fill: Any) -> bool:
    """In Zarr 3, xarray writes a float as the base 64 of its bytes."""
    return fill == "AAAAAAAA+H8=" or (
        isinstance(fill, float | np.floating) and bool(np.isnan(fill))
    )


_parsing = threading.Lock()


@functools.lru_cache(maxsize=2)
def _footer(path: str, stamp: str) -> Footer:
    """A call opens its operands more than once."""
    return Footer(path)


@functools.lru_cache(maxsize=_PARSED_SECTIONS - 1)
def _parsed(arrow: Any, parquet: Any, footer: Footer, section: Section) -> Any:
    metadata = parquet.read_metadata(arrow.BufferReader(footer.file_with(section)))
    rows = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    if rows != [footer.starts[i + 1] - footer.starts[i] for i in section.groups]:
        raise ValueError(f"the footer of {footer.path} is damaged: it contradicts itself")
    return metadata


class _Parquet:
    """One column of lists of numbers, or any columns of numbers. A null is NaN."""

    concurrent = pooled = True

    def __init__(self, path: str, member: str | None, quiet: bool) -> None:
        self._arrow = _library("pyarrow", "parquet", path)
        self._parquet = _library("pyarrow.parquet", "parquet", path)
        # Arrow's own pool keeps tens of MB for each thread, which Slack cannot limit.
        self._pool = self._arrow.system_memory_pool()
        self._path = path
        self._stamp = files_identity("", [path])
        with _parsing:
            self._footer = _footer(os.path.abspath(path), self._stamp)
        self._starts = self._footer.starts
        # The first that has any rows.
        first = (
            self._footer.section_of(self._group_of(0))
            if self._starts[-1]
            else self._footer.sections[0]
        )
        with self._open(first) as file:
            fields = self._choose(file.schema_arrow, member, quiet)
            self._names = [field.name for field in fields]
            self._leaves: dict[str, list[int]] = {}
            for leaf, (name, *_) in enumerate(file.column_paths):
                self._leaves.setdefault(name, []).append(leaf)
            self._lists = self._is_list(fields[0].type)
            self.by_columns = not self._lists
            types = [field.type.value_type if self._lists else field.type for field in fields]
            self.dtype = np.result_type(
                *(self._arrow.array([], x).to_numpy(False) for x in {*types})
            )
            cols = self._length(file) if self._lists else len(fields)
            if self.dtype.kind != "f" and not self._lists and self._has_nulls():
                self.dtype = np.dtype(np.float64)
            self._one_float_type = (
                self.dtype.kind == "f"
                and self.dtype.itemsize > 2
                and {*types} == {self._arrow.from_numpy_dtype(self.dtype)}
            )
            self.need = self._need(file.metadata.num_columns, cols)
        self.shape: tuple[int, ...] = (self._starts[-1], cols)
        self.identity = files_identity(",".join(self._names), [path])

    def _need(self, columns: int, cols: int) -> Need:
        parsed = sorted(
            columns * len(x.groups) * _COLUMN_CHUNK_BYTES + 2 * self._footer.size_with(x)
            for x in self._footer.sections
        )
        standing = columns * _COLUMN_BYTES + sum(parsed[-_PARSED_SECTIONS:])
        row = cols * self.dtype.itemsize
        unpacking = COPIES * (max(row, _BATCH_BYTES) + _PAGE_BYTES) + _POOL_BYTES
        cause = (
            f"pyarrow takes {unpacking / 1e6:.0f} MB to unpack rows of {self._path}"
            if unpacking > standing
            else f"pyarrow holds {standing / 1e6:.0f} MB for the footer of {self._path}, which has "
            f"{columns} columns; or write it as one column of lists"
        )
        return Need(standing, unpacking, cause)

    def _group_of(self, row: int) -> int:
        return bisect.bisect(self._starts, row) - 1

    def _check_unchanged(self) -> None:
        if files_identity("", [self._path]) != self._stamp:
            raise ValueError(f"{self._path} has changed since it was opened; open it again")

    def _metadata(self, section: Section) -> Any:
        self._check_unchanged()
        with _parsing:
            return _parsed(self._arrow, self._parquet, self._footer, section)

    @contextlib.contextmanager
    def _open(self, section: Section) -> Iterator[Any]:
        """With only that section's row groups. Shards are many, so each is open only while it is
        read."""
        metadata = self._metadata(section)
        with contextlib.closing(self._parquet.ParquetReader(memory_pool=self._pool)) as file:
            file.open(self._path, metadata=metadata, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            yield file

    def _is_number(self, type: Any) -> bool:
        is_a = self._arrow.types
        return bool(is_a.is_floating(type) or is_a.is_integer(type) or is_a.is_boolean(type))

    def _is_list(self, type: Any) -> bool:
        is_a = self._arrow.types
        lists = is_a.is_list(type) or is_a.is_large_list(type) or is_a.is_fixed_size_list(type)
        return lists and self._is_number(type.value_type)

    def _choose(self, schema: Any, member: str | None, quiet: bool) -> list[Any]:
        path = self._path
        if member is None:
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            data = [field for field in schema if field.name not in index]
            lists = [field for field in data if self._is_list(field.type)]
            fields = lists or [field for field in data if self._is_number(field.type)]
        else:
            names = [member] if member in schema.names else member.split(",")
            fields = data = [schema.field(name) for name in names if name in schema.names]
            fields = fields if len(fields) == len(names) else []
        one_list = len(fields) == 1 and self._is_list(fields[0].type)
        if not fields or not (one_list or all(self._is_number(x.type) for x in fields)):
            found = ", ".join(f"{x.name} ({x.type})" for x in itertools.islice(schema, 20))
            raise ValueError(
                f"{path} must give one column of lists, or columns of numbers, as in {path}:NAME "
                f"or {path}:NAME,NAME; it has {found}"
            )
        taken = {field.name for field in fields}
        if (skipped := [x.name for x in data if x.name not in taken]) and not quiet:
            took = repr(fields[0].name) if one_list else f"{len(fields)} columns of numbers"
            note = f"{path}: took {took}, and skipped {', '.join(skipped[:20])}"
            warn(f"{note}; {path}:NAME chooses", UserWarning)
        return fields

    def _batches(self, file: Any, rows: int, groups: range, names: list[str]) -> Any:
        leaves = [leaf for name in names for leaf in self._leaves[name]]
        return file.iter_batches(rows, list(groups), leaves, use_threads=False)

    def _length(self, file: Any) -> int:
        for batch in self._batches(file, 1, range(file.num_row_groups), self._names):
            return len(batch.column(0).flatten())
        return 0

    def _has_nulls(self) -> bool:
        """True also if the file does not say."""
        sections = map(self._metadata, self._footer.sections)
        groups = (x.row_group(i) for x in sections for i in range(x.num_row_groups))
        columns = (group.column(i) for group in groups for i in range(group.num_columns))
        names = set(self._names)
        counts = (x.statistics for x in columns if x.path_in_schema in names)
        return any(x is None or not x.has_null_count or x.null_count for x in counts)

    def band(self, wanted: Box, part_bytes: int) -> Box:
        """One row group, or several small ones of one section."""
        left, right = (0, self.shape[1]) if self._lists else wanted[2:]
        group = self._group_of(wanted.top)
        groups = self._footer.section_of(group).groups
        tallest = max(self._starts[i + 1] - self._starts[i] for i in groups)
        count = max(part_bytes // max(tallest * (right - left) * self.dtype.itemsize, 1), 1)
        first = group - (group - groups.start) % count
        return Box(self._starts[first], self._starts[min(first + count, groups.stop)], left, right)

    def parts(self, band: Box, part_bytes: int) -> Iterator[tuple[Box, NDArray[Any]]]:
        # Each column that is being read holds a page and a dictionary, packed and unpacked.
        pages = min((band.bottom - band.top) * self.dtype.itemsize, _PAGE_BYTES)
        batch_bytes = max(part_bytes // 2, _BATCH_BYTES)
        if self._lists:
            batch_bytes = min(batch_bytes, _LARGEST_LISTS_BYTES)
        room = COPIES * max(part_bytes - batch_bytes, _PAGE_BYTES)
        at_once = room // (COPIES * pages + _BUFFER_BYTES)
        width = max(self.shape[1] if self._lists else min(at_once, _MOST_COLUMNS), 1)
        section = self._footer.section_of(self._group_of(band.top))
        first, last = (
            self._group_of(x) - section.groups.start for x in (band.top, band.bottom - 1)
        )
        with self._open(section) as file:
            for left in range(band.left, band.right, width):
                right, top = min(left + width, band.right), band.top
                rows = max(batch_bytes // ((right - left) * self.dtype.itemsize), 1)
                names = self._names if self._lists else self._names[left:right]
                for batch in self._batches(file, rows, range(first, last + 1), names):
                    part = self._vectors(batch, top) if self._lists else self._table(batch, names)
                    yield Box(top, top + len(batch), left, right), part
                    top += len(batch)
                if top != band.bottom:
                    raise ValueError(f"{self._path} is damaged: a row group lacks some of its rows")
        self._check_unchanged()

    def _vectors(self, batch: Any, top: int) -> NDArray[Any]:
        column = batch.column(0)
        lengths = column.value_lengths().fill_null(-1).to_numpy()
        if (uneven := np.flatnonzero(lengths != self.shape[1])).size:
            has = "no list" if lengths[uneven[0]] < 0 else f"{lengths[uneven[0]]} entries"
            raise ValueError(
                f"row {top + uneven[0]} of {self._path} has {has}, but the first has "
                f"{self.shape[1]}; drop such rows"
            )
        values = column.flatten()
        if values.null_count and self.dtype.kind != "f":
            raise ValueError(f"{self._path} has nulls in lists of integers; cast them to floats")
        return np.asarray(values.to_numpy(False)).reshape(len(column), -1)

    def _table(self, batch: Any, names: list[str]) -> NDArray[Any]:
        if self._one_float_type:
            batch = batch if batch.schema.names == names else batch.select(names)
            tensor = batch.to_tensor(null_to_nan=True, row_major=False, memory_pool=self._pool)
            return np.asarray(tensor.to_numpy())
        entries = np.empty((len(names), len(batch)), self.dtype)
        for line, name in zip(entries, names, strict=True):
            column = batch.column(name)
            if not column.null_count:
                copy_exactly(line, column.to_numpy(False))
                continue
            zero = self._arrow.scalar(0).cast(column.type)
            copy_exactly(line, column.fill_null(zero).to_numpy(False))
            line[column.is_null().to_numpy(False)] = np.nan
        return entries.T


def natural_order(path: bytes) -> list[Any]:
    return [int(x) if x.isdigit() else x for x in re.split(rb"(\d+)", path)]
