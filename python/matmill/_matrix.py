"""Matrices that are read or generated only when they are needed."""

import functools
import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

import matmill
from matmill import _core
from matmill._arrays.base import NumpyArray
from matmill._arrays.layout import Layout, View
from matmill._labels import Axis
from matmill._options import encoded_path
from matmill._sources.bands import Bands
from matmill._sources.lazy import Held, entry_type
from matmill._sources.origin import Origin, is_zarr_vector, open_source
from matmill._types import numpy_dtype
from matmill._warnings import warn

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
PATH_TYPES = (str, bytes, os.PathLike)

_DELIMITERS = {b".csv": "comma", b".tsv": "tab", b".txt": "space"}


class Matrix:
    """A matrix or vector in files, or a generated one. matmill.open makes it.

    np.asarray(matrix) reads it whole, and `@` is matmill.matmul. A pickle holds its files'
    names, not its entries.
    """

    __module__ = "matmill"
    __iter__ = None  # It has no rows to give one by one.
    __array_ufunc__ = None  # So that `array @ matrix` does not read it whole.

    def __init__(
        self,
        name: str,
        shape: tuple[int, ...],
        type: str,
        origin: Origin | Held,
        steps: tuple[tuple[int, ...], ...] = (),
    ) -> None:
        """Each step is a window, as its row, column, rows and columns, or () for a transpose."""
        self._name = name
        self._shape = shape
        self._type = type
        self._origin = origin
        self._steps = steps

    def _source(self, bands: Bands) -> _core.Source:
        """A vector's is a column, though a result may have been written as a row."""
        source = self._origin.source(bands)
        if self.ndim == 1 and source.describe()[1] != 1:
            source = source.transposed()
        for step in self._steps:
            source = source.window(*step) if step else source.transposed()
        return source

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that its entries are read as. bf16 and fp8 need ml_dtypes."""
        return numpy_dtype(self._type)

    @property
    def T(self) -> "Matrix":
        if self.ndim < 2:
            return self
        shape = self._shape[::-1]
        return Matrix(f"{self._name}.T", shape, self._type, self._origin, (*self._steps, ()))

    def __getitem__(self, index: slice | tuple[slice, ...]) -> "Matrix":
        """A window, such as matrix[10:20, :5]. Nothing is read."""
        slices = index if isinstance(index, tuple) else (index,)
        if len(slices) > self.ndim or not all(
            isinstance(x, slice) and x.step in (None, 1) for x in slices
        ):
            raise TypeError("a Matrix takes a slice with no step for each axis, as in [a:b, c:d]")
        sides = zip((*self._shape, 1), (*slices, slice(None), slice(None)), strict=False)
        rows, cols = [range(side)[x] for side, x in sides][:2]
        shape = (len(rows), len(cols))[: self.ndim]
        name = ", ".join(f"{x.start}:{x.start + len(x)}" for x in (rows, cols)[: self.ndim])
        steps = *self._steps, (rows.start, cols.start, len(rows), len(cols))
        return Matrix(f"{self._name}[{name}]", shape, self._type, self._origin, steps)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"{self._name} is not in memory, so an array of it is a copy")
        array = NumpyArray(np.empty((*self._shape, 1, 1)[:2], self.dtype))
        if array.value.size:
            self._source(Bands(0)).copy_to(array.layout().view())
        return np.asarray(array.value.reshape(self._shape), dtype)

    def __matmul__(self, other: Any) -> Any:
        return matmill.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return matmill.matmul(other, self)

    def __repr__(self) -> str:
        return f"<matmill.Matrix {self._name}: shape {self._shape}, {self._type}>"


def _labels(source: _core.Source, axis: int) -> list[str]:
    """As a method of Stored it would make a cycle, and a job's cache would outlive the job."""
    return [label.decode(errors="replace") for label in source.labels(axis)]


class Stored:
    """A Matrix as an operand. It answers as an Array does, with a layout that is made up."""

    gpu = None
    integer_bound = None

    def __init__(self, matrix: Matrix, host_memory: int = 0) -> None:
        self.shape = matrix._shape
        self.type = matrix._type
        self.files = matrix._origin.files
        self._matrix = matrix
        self.bands = Bands(host_memory)
        self._source = matrix._source(self.bands)
        axes = range(len(self.shape))
        self.labels = matrix._origin.labels() or tuple(
            Axis(functools.partial(_labels, self._source, axis)) for axis in axes
        )

    def dtype(self, type: str) -> np.dtype[Any]:
        return numpy_dtype(type)

    def largest(self) -> float:
        return self.in_numpy().largest()

    def in_numpy(self) -> NumpyArray:
        """Reads it whole."""
        return NumpyArray(self._matrix)

    def holds_integers(self) -> bool:
        return self._source.describe()[-1]

    def layout(self) -> Layout:
        """Only rows have a stride, so a view shows whether it was transposed."""
        return Layout(0, self.type, self.shape, (1, 0)[: len(self.shape)])

    def source(self, view: View) -> _core.Source:
        source = self._source.conjugated() if view.conjugate else self._source
        return source if view.col_stride == 0 else source.transposed()

    def streamable(self, as_integers: bool) -> "Stored":
        return self


def names_files(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(shard, PATH_TYPES) for shard in value)
    return isinstance(value, PATH_TYPES)


def open(operand: Path | Sequence[Path]) -> Matrix:
    """Opens a matrix without reading its entries, unless they are delimited text.

    `operand` is written as on the command line, such as `a.npy`, `model.h5:weights`,
    `rows:part-*.npy` or `normal:1000x20:7`. A list of them is joined by rows, in its order.
    """
    return open_with_seed(operand, 1)


def open_with_seed(operand: Path | Sequence[Path], seed: int, host_memory: int = 0) -> Matrix:
    joins = not isinstance(operand, PATH_TYPES)
    shards = [operand] if isinstance(operand, PATH_TYPES) else operand
    paths = [encoded_path(shard) for shard in shards]
    source = open_source(paths, joins, seed, Bands(host_memory))
    rows, cols, type, axes, notes, _ = source.describe()
    axes = 1 if cols == 1 and not joins and is_zarr_vector(paths[0]) else axes
    for note in notes.splitlines():
        warn(note, UserWarning)
    name = os.fsdecode(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    return Matrix(name, (rows, cols)[:axes], type, Origin(paths, joins, seed, source))


def held(value: Any) -> Matrix:
    """For a lazy array."""
    return Matrix(
        f"a {type(value).__name__}", tuple(map(int, value.shape)), entry_type(value), Held(value)
    )


def written(
    path: bytes, shape: tuple[int, ...], type: str, rows: int, cols: int, labelled: bool
) -> Matrix:
    """A new result. It is opened only if it is used, since opening text takes a pass over it."""
    extension = os.path.splitext(path)[1].lower()
    # Whatever the format does not record is said, so that nothing is guessed.
    options = ""
    if delimiter := _DELIMITERS.get(extension):
        has = "yes" if labelled else "no"
        options = f":type={type},delimiter={delimiter},decimal=point,header={has},index={has}"
        options += ",totals=no" * labelled
    elif extension in (b".raw", b".bin"):
        options = f":type={type},shape={rows}x{cols}"
    return Matrix(os.fsdecode(path), shape, type, Origin([path + options.encode()], False, 1, None))
