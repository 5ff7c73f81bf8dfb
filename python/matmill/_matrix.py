"""Matrices that are read or generated only when they are needed."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

import matmill
from matmill import _core
from matmill._array import NumpyArray
from matmill._layout import Layout, View
from matmill._options import encoded_path
from matmill._types import numpy_dtype

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
PATH_TYPES = (str, bytes, os.PathLike)

logger = logging.getLogger("matmill")


class Matrix:
    """A matrix or vector in files, or a generated one. matmill.open makes it.

    np.asarray(matrix) reads it whole, and `@` is matmill.matmul.
    """

    __module__ = "matmill"
    __array_ufunc__ = None  # So that `array @ matrix` does not read it whole.

    def __init__(
        self,
        name: str,
        shape: tuple[int, ...],
        type: str,
        source: Callable[[], _core.Source],
        paths: Sequence[bytes],
    ) -> None:
        self._name = name
        self._shape = shape
        self._type = type
        self._source = source  # A vector's is a column.
        self._paths = paths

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
        shape, source = self._shape[::-1], self._source
        return Matrix(
            f"{self._name}.T", shape, self._type, lambda: source().transposed(), self._paths
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"{self._name} is not in memory, so an array of it is a copy")
        array = NumpyArray(np.empty((*self._shape, 1, 1)[:2], self.dtype))
        self._source().copy_to(array.layout().view())
        return np.asarray(array.value.reshape(self._shape), dtype)

    def __matmul__(self, other: Any) -> Any:
        return matmill.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return matmill.matmul(other, self)

    def __repr__(self) -> str:
        return f"<matmill.Matrix {self._name}: shape {self._shape}, {self._type}>"


class Stored:
    """A Matrix as an operand. It answers as an Array does, with a layout that is made up."""

    gpu = None

    def __init__(self, matrix: Matrix) -> None:
        self.shape = matrix._shape
        self.type = matrix._type
        self.paths = matrix._paths
        self._source = matrix._source()

    def holds_integers(self) -> bool:
        return self._source.describe()[-1]

    def layout(self) -> Layout:
        """Only rows have a stride, so a view shows whether it was transposed."""
        return Layout(0, self.type, self.shape, (1, 0)[: len(self.shape)])

    def source(self, view: View) -> _core.Source:
        source = self._source.conjugated() if view.conjugate else self._source
        return source if view.col_stride == 0 else source.transposed()

    def streamable(self) -> "Stored":
        return self


def names_files(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(shard, PATH_TYPES) for shard in value)
    return isinstance(value, PATH_TYPES)


def open(operand: Path | Sequence[Path]) -> Matrix:
    """Opens a matrix without reading its entries, unless they are delimited text.

    `operand` is written as on the command line, such as "a.npy", "model.h5:weights",
    "rows:part-*.npy" or "normal:1000x20:7". A list of them is joined by rows, in its order.
    """
    return open_with_seed(operand, 1)


def open_with_seed(operand: Path | Sequence[Path], seed: int, host_memory: int = 0) -> Matrix:
    if isinstance(operand, PATH_TYPES):
        paths = [encoded_path(operand)]
        source = _core.Source.open(paths[0], seed, host_memory)
    else:
        paths = [encoded_path(shard) for shard in operand]
        share = -(-host_memory // max(len(paths), 1))
        source = _core.Source.join([_core.Source.open(path, seed, share) for path in paths])
    rows, cols, type, axes, notes, _ = source.describe()
    for note in notes.splitlines():
        logger.info("%s", note)
    name = os.fsdecode(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    paths = [os.path.abspath(path) for path in paths]
    return Matrix(name, (rows, cols)[:axes], type, lambda: source, paths)


def written(path: bytes, shape: tuple[int, ...], type: str, rows: int, cols: int) -> Matrix:
    """A new result. It is opened only if it is used, since opening text takes a pass over it."""
    name, path = os.fsdecode(path), os.path.abspath(path)

    def source() -> _core.Source:
        try:
            opened = _core.Source.open(path, 1, 0)
        except ValueError:  # Not every format records its type and shape.
            opened = _core.Source.open(path + f":type={type},shape={rows}x{cols}".encode(), 1, 0)
        is_row = len(shape) == 1 and opened.describe()[0] != shape[0]
        return opened.transposed() if is_row else opened

    return Matrix(name, shape, type, source, [path])
