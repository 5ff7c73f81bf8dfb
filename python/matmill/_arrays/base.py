"""What a product needs of an array in memory, and how NumPy's arrays give it."""

import contextlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from matmill import _core
from matmill._arrays.layout import Layout, Shape, View
from matmill._types import integer_bound, item_size, numpy_dtype, stored_type

if TYPE_CHECKING:
    from matmill._labels import Axis

# On the host, a product with up to this many multiply-adds is done before it could be streamed.
MOST_HOST_WORK = 2**24

# Gives the owner and the address of that many bytes on the current stream, or None.
Allocate: TypeAlias = Callable[[int], tuple[object, int] | None]


class Array:
    """An array of some library, which is kept alive and is not copied."""

    # Whether its library orders later uses of its memory after the work on stream().
    follows_stream = False
    # Its library's module of NumPy-like functions, if it has one.
    namespace: Any = None
    # Those of each axis, or nothing.
    labels: "tuple[Axis | None, ...]" = ()

    def __init__(self, value: Any, shape: Shape, dtype: Any, gpu: int | None) -> None:
        type = stored_type(dtype)
        self.value = value
        self.shape = shape
        self.type = type or "f64"
        self.itemsize = item_size(dtype)
        self.integer_bound = integer_bound(dtype)
        self.gpu = gpu
        self.readable = type is not None  # Whether the library can use it where it is.

    def layout(self) -> Layout:
        raise NotImplementedError

    def holds_integers(self) -> bool:
        return self.integer_bound is not None

    def owns_memory(self) -> bool:
        """True only if its library allocated the memory, which then is no file's."""
        return True

    def largest(self) -> float:
        """The largest magnitude among its integers, of which it has some. This waits for a GPU."""
        return max(-int(self.value.min()), int(self.value.max()))

    def dtype(self, type: str) -> Any:
        """Its library's form of a type. Raises TypeError if there is none."""
        return numpy_dtype(type)

    def cast(self, type: str) -> "Array":
        """A readable copy of this type."""
        raise NotImplementedError

    def empty(self, shape: Shape, type: str) -> "Array":
        """A new array of the same library, on the same device."""
        raise NotImplementedError

    def adopt(self, array: NDArray[Any]) -> Any:
        """An ndarray's entries in an array of the same library and device, if it can make one."""
        return array

    def like(self, value: Any) -> "Array":
        """Another array of its library."""
        return self.__class__(value)  # type: ignore[call-arg]

    def in_numpy(self) -> "Array | None":
        """The same entries as an ndarray, if they are in RAM and NumPy has their type."""
        return None

    def check_writable(self) -> None:
        if stored_type(self.value.dtype) is None:
            raise TypeError(f"out is {self.value.dtype}, which no product has")

    def writable_in_place(self) -> bool:
        layout = self.layout()
        return self.readable and not layout.conjugate and min(layout.strides, default=0) >= 0

    def as_output(self) -> "Array":
        """Itself if the library can write it, or else a copy for assign() to bring back."""
        return self if self.writable_in_place() else self.cast(self.type)

    def assign(self, result: "Array") -> None:
        """Completes the writing of what as_output() gave."""
        if result is not self:
            self.put(..., result.value)

    def put(self, index: Any, values: Any) -> None:
        self.value[index] = values

    def allocator(self) -> Allocate | None:
        """Its library's, for a product's workspace."""
        return None

    def current(self) -> contextlib.AbstractContextManager[object]:
        """Makes its device the one on which its library computes."""
        return contextlib.nullcontext()

    def stream(self) -> int:
        """The CUDA stream whose work so far leaves the entries ready."""
        return 0

    def using(self, stream: int) -> contextlib.AbstractContextManager[object]:
        """Makes a stream current in its library, once it has waited for the one that was.

        Its memory is not reused before that stream's work is done.
        """
        return contextlib.nullcontext()

    def source(self, view: View) -> _core.Source:
        """One of its matrices, for streaming."""
        return _core.Source.memory(view)

    def streamed_type(self, as_integers: bool) -> str:
        """The library keeps a product exact only if it can see that its factors are integers."""
        if not as_integers or self.integer_bound is None or self.type != "f64":
            return self.type
        return "i32" if self.integer_bound <= 2**31 else "i64"

    def streamable(self, as_integers: bool) -> "Array":
        """Itself, or a copy if source() would not work."""
        return self if self.readable else self.cast(self.streamed_type(as_integers))

    def result(self) -> Any:
        """What a caller who gave no `out` receives."""
        return self.value


def refuse_64_bit_integers(dtype: object) -> None:
    if str(dtype).endswith("int64"):
        raise TypeError(f"on a GPU nothing checks that f64 holds each {dtype}; convert it first")


def has_whole_strides(array: Any) -> bool:
    strides = zip(array.strides, array.shape, strict=True)
    return all(stride % array.itemsize == 0 or count < 2 for stride, count in strides)


def refuse_masked(value: object) -> None:
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError(
            "an operand has masked entries, which have no value; choose one, as "
            "np.ma.filled(x[:], np.nan) does"
        )


class NumpyArray(Array):
    namespace = np

    def __init__(self, value: Any) -> None:
        # Such as netCDF4's variables give a masked array, which np.asarray would strip.
        array = np.asanyarray(value)
        refuse_masked(array)
        array = np.asarray(array)
        super().__init__(array, array.shape, array.dtype, None)
        self.readable &= array.dtype.isnative and array.flags.aligned and has_whole_strides(array)

    def layout(self) -> Layout:
        return Layout(self.value.ctypes.data, self.type, self.shape, self.value.strides)

    def owns_memory(self) -> bool:
        owner = self.value
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        return bool(owner.flags.owndata)

    def cast(self, type: str) -> Array:
        copy = self.empty(self.shape, type)
        copy_exactly(copy.value, self.value)
        return copy

    def empty(self, shape: Shape, type: str) -> Array:
        return NumpyArray(np.empty(shape, numpy_dtype(type)))

    def in_numpy(self) -> Array:
        return self

    def check_writable(self) -> None:
        if not self.value.flags.writeable:
            raise ValueError("out is read-only")
        super().check_writable()

    def source(self, view: View) -> _core.Source:
        if self.readable:
            return super().source(view)
        strides = view.row_stride, view.col_stride
        matrix = array_at(view.address, self.value.dtype, (view.rows, view.cols), strides)
        column_major = abs(view.row_stride) < abs(view.col_stride)
        read = _reader(matrix, numpy_dtype(self.type))
        source = _core.Source.reader(view.rows, view.cols, self.type, column_major, "", read)
        return source.conjugated() if view.conjugate else source

    def streamable(self, as_integers: bool) -> Array:
        """source() converts it, to the type that this gives."""
        array = NumpyArray(self.value)
        array.type = self.streamed_type(as_integers)
        return array

    def result(self) -> Any:
        return self.value if self.shape else self.value[()]


def array_at(address: int, dtype: np.dtype[Any], shape: Shape, strides: Shape) -> NDArray[Any]:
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
        copy_exactly(array_at(address, dtype, shape, strides), block)

    return read


def copy_exactly(to: NDArray[Any], values: NDArray[Any]) -> None:
    """Refuses a 64-bit integer that a 64-bit type would change."""
    to[...] = values
    if values.dtype.kind not in "iu" or values.itemsize < 8 or to.real.itemsize < 8:
        return
    if to.dtype.kind != values.dtype.kind:
        changed = to.real != values.astype(np.longdouble)
        if changed.any():
            type = "i64" if to.dtype.kind == "i" else "f64"
            raise ValueError(
                f"an entry is {values[changed][0]}, which {type} cannot hold exactly; convert the "
                "array to float64 to accept rounding"
            )
