"""Arrays that give their entries slice by slice: h5py's, Zarr's, Dask's, SciPy's sparse ones."""

import hashlib
import math
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matmill import _core
from matmill._arrays.base import array_at, copy_exactly, refuse_masked
from matmill._arrays.convert import is_instance
from matmill._arrays.layout import Shape
from matmill._labels import Axis, axis_of
from matmill._sources.bands import COPIES, Bands, Box, Need, streamed_type
from matmill._types import numpy_dtype

# Up to this size, an array is read whole.
_FEW_BYTES = 1 << 20
# A library takes several KB for each chunk that it is asked for, however small.
_MOST_CHUNKS = 256
_IN_MEMORY = ("__dlpack__", "__array_interface__", "__cuda_array_interface__")


def _is_sparse(value: object) -> bool:
    return any(is_instance(value, "scipy.sparse", name) for name in ("spmatrix", "sparray"))


def is_lazy(value: Any) -> bool:
    kind = type(value)
    if _is_sparse(value):
        return len(value.shape) <= 2
    if any(hasattr(kind, name) for name in (*_IN_MEMORY, "todense", "iloc", "isna")):
        return False
    if not all(hasattr(value, name) for name in ("shape", "dtype", "__getitem__")):
        return False
    if is_instance(value, "xarray", "DataArray") and getattr(value.variable, "_in_memory", False):
        return False
    # Dask's sizes are NaN until it has computed them.
    size = math.prod(value.shape) * getattr(value.dtype, "itemsize", 0)
    return len(value.shape) in (1, 2) and size > _FEW_BYTES


def takes_slices(out: Any) -> bool:
    names = ("shape", "dtype", "__setitem__")
    return not hasattr(out, "__dlpack__") and all(hasattr(out, name) for name in names)


def files_identity(name: str, paths: Iterable[str]) -> str:
    """From the files' names without their directories, their sizes and their times."""
    digest = hashlib.sha256()
    for path in paths:
        status = os.stat(path)
        digest.update(ascii((os.path.basename(path), status.st_size, status.st_mtime_ns)).encode())
    return f"{name!a}, whose files have the digest {digest.hexdigest()[:16]}"


def _identity(value: Any) -> str:
    """Only if the entries are those of files that this process is not writing."""
    if is_instance(value, "h5py", "Dataset"):
        file = value.file
        whole = not value.is_virtual and not value.external and file.driver == "sec2"
        if whole and file.mode == "r" and os.path.exists(file.filename):
            return files_identity(value.name, [file.filename])
    if is_instance(value, "zarr", "Array") and is_instance(
        value.store, "zarr.storage", "LocalStore"
    ):

        def files() -> Iterator[str]:
            for folder, folders, names in os.walk(value.store.root / value.path):
                folders.sort()
                yield from (os.path.join(folder, name) for name in sorted(names))

        return files_identity(value.path, files())
    return ""


def chunk_shape(value: Any) -> tuple[int, int]:
    """Of an array of up to two axes. It is 1 x 1 if it has no chunks, or does not say."""
    chunks = getattr(value, "chunks", None)
    if is_instance(value, "netCDF4", "Variable"):
        chunks = value.chunking()
    elif is_instance(value, "xarray", "DataArray"):
        chunks = chunks or value.encoding.get("chunksizes") or value.encoding.get("chunks")
    if not isinstance(chunks, list | tuple) or len(chunks) != len(value.shape):
        return 1, 1
    # Dask lists the size of each.
    rows, cols = (*(max(size) if isinstance(size, tuple) else size for size in chunks), 1, 1)[:2]
    return max(int(rows), 1), max(int(cols), 1)


def _grown(size: int, unit_bytes: int, room: int) -> int:
    """The largest multiple of `size` units that has room, or else `size`."""
    return size * max(room // max(size * unit_bytes, 1), 1)


def boxes(band: Box, chunk: tuple[int, int], itemsize: int, part_bytes: int) -> Iterator[Box]:
    """Whole chunks, with about that many bytes in each box, that cover a band."""
    width = min(_grown(chunk[1], chunk[0] * itemsize, part_bytes), max(band.right - band.left, 1))
    height = _grown(chunk[0], width * itemsize, part_bytes)
    for top in range(band.top, band.bottom, height):
        for left in range(band.left, band.right, width):
            yield Box(top, min(top + height, band.bottom), left, min(left + width, band.right))


def _dtype(value: Any) -> np.dtype[Any]:
    """netCDF4 gives the stored type, which is not that of the entries that it unpacks."""
    if is_instance(value, "netCDF4", "Variable"):
        value = value[(slice(1),) * value.ndim]
    dtype: np.dtype[Any] = np.dtype(value.dtype)
    return dtype


def entry_type(value: Any) -> str:
    return streamed_type(_dtype(value))


def _dask_workers() -> int:
    """Dask's default on the main thread. On any other it would start four more."""
    dask = sys.modules["dask"]
    return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


def _cache_bytes(value: Any) -> int:
    """HDF5 keeps the chunks that it unpacked last."""
    if is_instance(value, "h5py", "Dataset") and value.chunks:
        return int(value.id.get_access_plist().get_chunk_cache()[1])
    if is_instance(value, "netCDF4", "Variable") and isinstance(value.chunking(), list):
        return int(value.get_var_chunk_cache()[0])
    return 0


def _need(value: Any, chunk: tuple[int, int], itemsize: int) -> Need:
    name = f"the {' x '.join(map(str, value.shape))} array"
    cache = min(_cache_bytes(value), math.prod(value.shape) * itemsize)
    unpacking = COPIES * max(math.prod(chunk) * itemsize, _FEW_BYTES)
    cause = (
        f"{name} has a chunk cache of {cache / 1e6:.0f} MB; or make that cache smaller"
        if cache > unpacking
        else f"a {chunk[0]} x {chunk[1]} chunk of {name} takes {unpacking / 1e6:.0f} MB to unpack; "
        "or give it smaller chunks"
    )
    return Need(cache, unpacking, cause)


class Sliced:
    """Such an array as a bands.Chunked."""

    pooled = by_columns = False

    def __init__(self, value: Any) -> None:
        self.shape = tuple(map(int, value.shape))
        self.identity = _identity(value)
        self.concurrent = is_instance(value, "zarr", "Array")
        self._value = value
        self._chunk = chunk_shape(value)
        self.dtype = _dtype(value)
        self.need = _need(value, self._chunk, self.dtype.itemsize)

    def band(self, wanted: Box, part_bytes: int) -> Box:
        rows, cols = (*self.shape, 1)[:2]
        left = wanted.left - wanted.left % self._chunk[1]
        right = min(wanted.right + -wanted.right % self._chunk[1], cols)
        height = _grown(self._chunk[0], (right - left) * self.dtype.itemsize, part_bytes)
        top = wanted.top - wanted.top % height
        return Box(top, min(top + height, rows), left, right)

    def parts(self, band: Box, part_bytes: int) -> Iterator[tuple[Box, NDArray[Any]]]:
        if self._chunk != (1, 1):
            most = _MOST_CHUNKS * math.prod(self._chunk) * self.dtype.itemsize
            part_bytes = min(part_bytes, most)
        for box in boxes(band, self._chunk, self.dtype.itemsize, part_bytes):
            index = slice(box.top, box.bottom), slice(box.left, box.right)
            part = self._value[index[: len(self.shape)]]
            if is_instance(part, "dask.array", "Array"):
                part = part.compute(num_workers=_dask_workers())
            entries = part.toarray() if _is_sparse(part) else np.asanyarray(part)
            refuse_masked(entries)
            yield box, np.asarray(entries).reshape(box.bottom - box.top, box.right - box.left)


def _sparse_source(value: Any) -> _core.Source:
    matrix = value if len(value.shape) == 2 else value.reshape(-1, 1)
    by_columns = matrix.format == "csc"
    matrix = matrix if by_columns else matrix.tocsr()
    type = streamed_type(matrix.dtype)

    def read(address: int, shape: Shape, strides: Shape, row: int, col: int) -> None:
        to = array_at(address, numpy_dtype(type), shape, strides)
        part = matrix[row : row + shape[0], col : col + shape[1]]
        if part.dtype == to.dtype and to.flags.forc:
            part.toarray(out=to)
        else:
            copy_exactly(to, part.toarray())

    return _core.Source.reader(matrix.shape[0], matrix.shape[1], type, by_columns, "", read)


def _is_plain_dataset(value: Any) -> bool:
    """h5py can read any part of such a one straight into matmill's memory."""
    plain = is_instance(value, "h5py", "Dataset") and value.chunks is None and value.ndim == 2
    return plain and value.dtype == numpy_dtype(streamed_type(value.dtype))


def _dataset_source(value: Any) -> _core.Source:
    # h5py serves one thread at a time. Whole rows that lie in the file as in memory need not wait.
    identity = _identity(value)
    as_in_memory = value.id.get_type() == sys.modules["h5py"].h5t.py_create(value.dtype)
    offset = (
        value.id.get_offset() if identity and as_in_memory and value.id.get_storage_size() else None
    )

    def read(address: int, shape: Shape, strides: Shape, row: int, col: int) -> None:
        to = array_at(address, value.dtype, shape, strides)
        index = np.s_[row : row + shape[0], col : col + shape[1]]
        if to.flags.c_contiguous and offset is not None and shape[1] == cols:
            start = offset + row * cols * to.itemsize
            if os.preadv(value.file.id.get_vfd_handle(), [to.data], start) == to.nbytes:
                return
        if to.flags.c_contiguous:
            value.read_direct(to, index)
        else:
            to[...] = value[index]

    rows, cols = value.shape
    return _core.Source.reader(rows, cols, entry_type(value), False, identity, read)


class Held:
    """A lazy array of the caller's, in the place of a Matrix's Origin."""

    files: tuple[bytes, ...] = ()

    def __init__(self, value: Any) -> None:
        self._value = value

    def source(self, bands: Bands) -> _core.Source:
        if not (_is_sparse(self._value) or _is_plain_dataset(self._value)):
            return bands.source(Sliced(self._value))
        return (_sparse_source if _is_sparse(self._value) else _dataset_source)(self._value)

    def labels(self) -> tuple[Axis | None, ...]:
        if not is_instance(self._value, "xarray", "DataArray"):
            return ()
        indexes = (self._value.indexes.get(name) for name in self._value.dims)
        return tuple(None if index is None else axis_of(index) for index in indexes)
