"""Zarr stores and Parquet files, through the libraries that own those formats."""

import bisect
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

from matmill._array import copy_exactly
from matmill._sources.bands import COPIES, Box, Chunked, Need
from matmill._sources.lazy import Sliced, files_identity
from matmill._warnings import warn

_ZARR_MARKS = (b"zarr.json", b".zarray", b".zgroup")

# Of a parsed footer: for each column of each row group, and for each column of an open file.
_COLUMN_CHUNK_BYTES = 900
_COLUMN_BYTES = 4000
# What most writers allow a page or a dictionary. A footer does not give their sizes.
_PAGE_BYTES = 1 << 20
_BUFFER_BYTES = 1 << 16
# Arrow holds several times a batch of lists while it decodes one, and larger ones are no faster.
_BATCH_BYTES = 1 << 20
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
def _footer(parquet: Any, path: str, stamp: str) -> Any:
    """That of a wide table takes longer to parse than one of its row groups."""
    return parquet.read_metadata(path)


class _Parquet:
    """One column of lists of numbers, or any columns of numbers. A null is NaN."""

    concurrent = pooled = True

    def __init__(self, path: str, member: str | None, quiet: bool) -> None:
        self._arrow = _library("pyarrow", "parquet", path)
        self._path = path
        self._stamp = files_identity("", [path])
        with self._open() as file:
            groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
            self._starts = [0, *itertools.accumulate(group.num_rows for group in groups)]
            fields = self._choose(file.schema_arrow, member, quiet)
            self._names = [field.name for field in fields]
            self._lists = self._is_list(fields[0].type)
            types = [field.type.value_type if self._lists else field.type for field in fields]
            self.dtype = np.result_type(
                *(self._arrow.array([], x).to_numpy(False) for x in {*types})
            )
            cols = self._length(file) if self._lists else len(fields)
            if self.dtype.kind != "f" and not self._lists and self._has_nulls(groups):
                self.dtype = np.dtype(np.float64)
            self.need = self._need(file.metadata, cols)
        self.shape: tuple[int, ...] = (self._starts[-1], cols)
        self.identity = files_identity(",".join(self._names), [path])

    def _need(self, footer: Any, cols: int) -> Need:
        groups, columns = footer.num_row_groups, footer.num_columns
        standing = columns * (groups * _COLUMN_CHUNK_BYTES + _COLUMN_BYTES)
        standing += 2 * footer.serialized_size
        row = cols * self.dtype.itemsize
        unpacking = COPIES * (max(row, _BATCH_BYTES) + _PAGE_BYTES) + _POOL_BYTES
        cause = (
            f"pyarrow takes {unpacking / 1e6:.0f} MB to unpack rows of {self._path}"
            if unpacking > standing
            else f"pyarrow holds {standing / 1e6:.0f} MB for the footer of {self._path}, which has "
            f"{groups} row groups of {columns} columns; or write it with larger row groups, as "
            "several files, or as one column of lists"
        )
        return Need(standing, unpacking, cause)

    def _open(self) -> Any:
        """Shards are many, so each is open only while it is read."""
        parquet = _library("pyarrow.parquet", "parquet", self._path)
        with _parsing:
            footer = _footer(parquet, os.path.abspath(self._path), self._stamp)
        return parquet.ParquetFile(
            self._path, metadata=footer, buffer_size=_BUFFER_BYTES, pre_buffer=False
        )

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

    def _length(self, file: Any) -> int:
        for batch in file.iter_batches(1, columns=self._names):
            return len(batch.column(0).flatten())
        return 0

    def _has_nulls(self, groups: list[Any]) -> bool:
        """True also if the file does not say."""
        columns = (group.column(i) for group in groups for i in range(group.num_columns))
        names = set(self._names)
        counts = (x.statistics for x in columns if x.path_in_schema in names)
        return any(x is None or not x.has_null_count or x.null_count for x in counts)

    def band(self, wanted: Box, part_bytes: int) -> Box:
        group = bisect.bisect(self._starts, wanted.top)
        left, right = (0, self.shape[1]) if self._lists else wanted[2:]
        return Box(self._starts[group - 1], self._starts[group], left, right)

    def parts(self, band: Box, part_bytes: int) -> Iterator[tuple[Box, NDArray[Any]]]:
        # Each column that is being read holds a page and a dictionary, packed and unpacked.
        pages = min((band.bottom - band.top) * self.dtype.itemsize, _PAGE_BYTES)
        batch_bytes = _BATCH_BYTES if self._lists else max(part_bytes // 2, _BATCH_BYTES)
        room = COPIES * max(part_bytes - batch_bytes, _PAGE_BYTES)
        at_once = room // (COPIES * pages + _BUFFER_BYTES)
        width = max(self.shape[1] if self._lists else min(at_once, _MOST_COLUMNS), 1)
        group = [bisect.bisect(self._starts, band.top) - 1]
        with self._open() as file:
            for left in range(band.left, band.right, width):
                right, top = min(left + width, band.right), band.top
                rows = max(batch_bytes // ((right - left) * self.dtype.itemsize), 1)
                names = self._names if self._lists else self._names[left:right]
                for batch in file.iter_batches(rows, group, names, use_threads=False):
                    part = self._vectors(batch, top) if self._lists else self._table(batch, names)
                    yield Box(top, top + len(batch), left, right), part
                    top += len(batch)
        if files_identity("", [self._path]) != self._stamp:
            raise ValueError(f"{self._path} has changed since it was opened; open it again")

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
        if (
            self.dtype.kind == "f"
            and set(batch.schema.types) == {self._arrow.from_numpy_dtype(self.dtype)}
            and self.dtype.itemsize > 2
        ):
            return np.asarray(
                batch.select(names).to_tensor(null_to_nan=True, row_major=False).to_numpy()
            )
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
