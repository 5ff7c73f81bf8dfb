"""Any value as an operand, and the arrays of JAX and of any other library with DLPack."""

import contextlib
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matmill import _core
from matmill._arrays.base import Array, NumpyArray, refuse_64_bit_integers, refuse_masked
from matmill._arrays.convert import from_pandas, is_instance, refuse_sparse
from matmill._arrays.cupy_array import CupyArray
from matmill._arrays.layout import Layout, Shape
from matmill._arrays.torch_array import TorchArray, check_tensor
from matmill._types import numpy_dtype, stored_type

_NUMBERS = (int, float, complex, np.generic)
# DLPack's device types.
_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13


def to_array(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return NumpyArray(value)
    for module, name, kind in _KINDS:
        if is_instance(value, module, name):
            return kind(value)
    if isinstance(value, list | tuple):
        _check_parts(value)
        return NumpyArray(value)
    if array := from_pandas(value):
        return array
    refuse_sparse(value)
    if not hasattr(value, "__dlpack__"):
        return NumpyArray(value)
    if _dlpack_gpu(value) is None:
        return NumpyArray(np.from_dlpack(value))
    return DlpackArray(value)


def check_scalar(name: str, value: object) -> None:
    """complex() would keep only a tensor's value."""
    if is_instance(value, "torch", "Tensor"):
        check_tensor(value, name)
    refuse_masked(value)


def _check_parts(value: Any) -> None:
    """NumPy would keep only the values of a list's parts."""
    if isinstance(value, list | tuple):
        if not all(issubclass(kind, _NUMBERS) for kind in set(map(type, value))):
            for part in value:
                _check_parts(part)
    elif is_instance(value, "torch", "Tensor"):
        check_tensor(value, "a tensor in a list")
    elif hasattr(value, "__array__") and not isinstance(value, _NUMBERS):
        refuse_masked(np.asanyarray(value))


def _dlpack_gpu(value: Any) -> int | None:
    device_type, index = value.__dlpack_device__()
    if device_type not in (_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED):
        raise ValueError(f"the array is on {device_type!r}, which is neither RAM nor a CUDA GPU")
    return int(index) if device_type in (_CUDA, _CUDA_MANAGED) else None


class DlpackArray(Array):
    """An array on a GPU that is known only through DLPack."""

    def __init__(self, value: Any) -> None:
        # Its library makes the legacy default stream, which DLPack calls 1, wait for the entries.
        try:
            self._capsule = value.__dlpack__(stream=1, max_version=(1, 3))
        except TypeError:
            self._capsule = value.__dlpack__(stream=1)
        address, type, shape, strides, self._writable = _core.describe_capsule(self._capsule)
        if not type:
            raise TypeError("matmill cannot read this array's type; convert it to float32")
        super().__init__(value, shape, type, _dlpack_gpu(value))
        self._layout = Layout(address, type, shape, strides)

    def layout(self) -> Layout:
        return self._layout

    def largest(self) -> float:
        return math.inf

    def cast(self, type: str) -> Array:
        raise TypeError(f"the product needs {type}, but this array is {self.type}; convert it")

    def empty(self, shape: Shape, type: str) -> Array:
        raise TypeError(f"matmill cannot make another {self.value.__class__.__name__}; pass out=")

    def check_writable(self) -> None:
        if not self._writable:
            raise ValueError("out is read-only")

    def writable_in_place(self) -> bool:
        return True


class JaxArray(Array):
    """JAX has no current stream, so a product waits for its inputs, and then for its result."""

    def __init__(self, value: Any) -> None:
        self._jax = sys.modules["jax"]
        if isinstance(value, self._jax.core.Tracer):
            raise TypeError("matmill.matmul cannot be traced; call it outside jit, grad and vmap")
        super().__init__(value, value.shape, value.dtype, _dlpack_gpu(value))
        self.namespace = self._jax.numpy

    def layout(self) -> Layout:
        self._capsule = self.value.block_until_ready().__dlpack__()
        address, type, shape, strides, _ = _core.describe_capsule(self._capsule)
        return Layout(address, type, shape, strides)

    def current(self) -> contextlib.AbstractContextManager[object]:
        (device,) = self.value.devices()
        return self._jax.default_device(device)  # type: ignore[no-any-return]

    def dtype(self, type: str) -> np.dtype[Any]:
        dtype = numpy_dtype(type)
        if self._jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"this product needs {type}; set jax_enable_x64, or use float32 arrays")
        return dtype

    def cast(self, type: str) -> Array:
        dtype = self.dtype(type)
        if self.gpu is None:
            return NumpyArray(self.value).cast(type)
        refuse_64_bit_integers(self.value.dtype)
        return JaxArray(self.value.astype(dtype))

    def empty(self, shape: Shape, type: str) -> Array:
        # It is written in place before anything else sees it. Only the result of a computation is
        # sure to have memory of its own, and zeros(()) is not one.
        with self.current():
            return JaxArray(self._jax.numpy.zeros(shape or 1, self.dtype(type)).reshape(shape))

    def adopt(self, array: NDArray[Any]) -> Any:
        """Unless JAX has 64 bits, integers that fit are narrowed, as its own indices are."""
        if array.dtype != np.int64 or np.abs(array).max(initial=0) >= 2**31:
            self.dtype(stored_type(array.dtype) or "f64")
        (device,) = self.value.devices()
        return self._jax.device_put(array, device)

    def in_numpy(self) -> Array | None:
        return NumpyArray(self.value) if self.gpu is None else None

    def put(self, index: Any, values: Any) -> None:
        self.value = self.value.at[index].set(values)

    def check_writable(self) -> None:
        raise TypeError("out is a JAX array, and those cannot be changed; use add=")


_KINDS = (
    ("torch", "Tensor", TorchArray),
    ("cupy", "ndarray", CupyArray),
    ("jax", "Array", JaxArray),
    ("jax.core", "Tracer", JaxArray),
)
