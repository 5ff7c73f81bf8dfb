"""What a product needs of an array in memory, and how NumPy's arrays give it."""

import contextlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matmill import _core
from matmill._layout import Layout, Shape, View
from matmill._types import numpy_dtype, stored_type

# On the host, a product with up to this many multiply-adds is done before it could be streamed.
MOST_HOST_WORK = 2**24


class Array:
    """An array of some library, which is kept alive and is not copied."""

    # Whether its library orders later uses of its memory after the work on stream().
    follows_stream = False

    def __init__(self, value: Any, shape: Shape, type: str | None, gpu: int | None) -> None:
        self.value = value
        self.shape = shape
        self.type = type or "f64"
        self.gpu = gpu
        self.readable = type is not None  # Whether the library can use it where it is.

    def layout(self) -> Layout:
        raise NotImplementedError

    def cast(self, type: str) -> "Array":
        """A readable copy with a type that is at least as wide."""
        raise NotImplementedError

    def empty(self, shape: Shape, type: str) -> "Array":
        """A new array of the same library, on the same device."""
        raise NotImplementedError

    def adopt(self, array: NDArray[Any]) -> Any:
        """An ndarray's entries in an array of the same library and device, if it can make one."""
        return array

    def as_output(self) -> "Array":
        """Itself if the library can write it, or else a copy for assign() to bring back."""
        if not self.readable:
            raise TypeError(f"out is {self.value.dtype}, which no product has")
        return self

    def assign(self, result: "Array") -> None:
        """Completes the writing of what as_output() gave."""

    def stream(self) -> int:
        """The CUDA stream whose work so far leaves the entries ready."""
        return 0

    def using(self, stream: int) -> contextlib.AbstractContextManager[object]:
        """Makes a stream current in its library, once it has waited for the one that was."""
        return contextlib.nullcontext()

    def record_stream(self) -> None:
        """Keeps its memory from being reused before the current stream's work is done."""

    def source(self, view: View) -> _core.Source:
        """One of its matrices, for streaming."""
        return _core.Source.memory(view)

    def streamable(self) -> "Array":
        """Itself, or a copy if source() would not work."""
        return self if self.readable else self.cast(self.type)

    def result(self) -> Any:
        """What a caller who gave no `out` receives."""
        return self.value


def refuse_64_bit_integers(dtype: object) -> None:
    if str(dtype).endswith("int64"):
        raise TypeError(f"on a GPU nothing checks that f64 holds each {dtype}; convert it first")


def has_whole_strides(array: Any) -> bool:
    strides = zip(array.strides, array.shape, strict=True)
    return all(stride % array.itemsize == 0 or count < 2 for stride, count in strides)


class NumpyArray(Array):
    def __init__(self, value: Any) -> None:
        if isinstance(value, np.ndarray) and hasattr(value, "mask") and np.ma.is_masked(value):
            raise ValueError("a masked entry has no value; choose one with filled()")
        array = np.asarray(value)
        super().__init__(array, array.shape, stored_type(array.dtype), None)
        self.readable &= array.dtype.isnative and array.flags.aligned and has_whole_strides(array)

    def layout(self) -> Layout:
        return Layout(self.value.ctypes.data, self.type, self.shape, self.value.strides)

    def cast(self, type: str) -> Array:
        copy = self.empty(self.shape, type)
        _copy_exactly(copy.value, self.value)
        return copy

    def empty(self, shape: Shape, type: str) -> Array:
        return NumpyArray(np.empty(shape, numpy_dtype(type)))

    def as_output(self) -> Array:
        if not self.value.flags.writeable:
            raise ValueError("out is read-only")
        if stored_type(self.value.dtype) is None:
            return super().as_output()
        forwards = all(stride >= 0 for stride in self.value.strides)
        return self if self.readable and forwards else self.cast(self.type)

    def assign(self, result: Array) -> None:
        if result is not self:
            self.value[...] = result.value

    def source(self, view: View) -> _core.Source:
        if self.readable:
            return super().source(view)
        strides = view.row_stride, view.col_stride
        matrix = _at(view.address, self.value.dtype, (view.rows, view.cols), strides)
        column_major = abs(view.row_stride) < abs(view.col_stride)
        read = _reader(matrix, numpy_dtype(self.type))
        source = _core.Source.reader(view.rows, view.cols, self.type, column_major, read)
        return source.conjugated() if view.conjugate else source

    def streamable(self) -> Array:
        return self

    def result(self) -> Any:
        return self.value if self.shape else self.value[()]


def _at(address: int, dtype: np.dtype[Any], shape: Shape, strides: Shape) -> NDArray[Any]:
    """An array over memory that something else owns."""
    interface = {
        "version": 3,
        "data": (address, False),
        "typestr": f"|V{dtype.itemsize}",
        "shape": shape,
        "strides": strides,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface)).view(dtype)


def _reader(matrix: NDArray[Any], dtype: np.dtype[Any]) -> Callable[..., None]:
    """Converts a block at a time, so that a large memmap is never copied whole."""

    def read(address: int, shape: Shape, strides: Shape, row: int, col: int) -> None:
        block = matrix[row : row + shape[0], col : col + shape[1]]
        _copy_exactly(_at(address, dtype, shape, strides), block)

    return read


def _copy_exactly(to: NDArray[Any], values: NDArray[Any]) -> None:
    to[...] = values
    if values.dtype.kind in "iu" and values.itemsize == 8 and to.dtype.kind != "i":
        rounded = to.real != values.astype(np.longdouble)
        if rounded.any():
            raise ValueError(f"an entry is {values[rounded][0]}, which f64 cannot hold exactly")
