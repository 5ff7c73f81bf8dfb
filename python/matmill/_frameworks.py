"""The arrays of PyTorch, CuPy, JAX and any other library with DLPack.

None of those is imported here: a caller who has such an array has imported its library.
"""

import contextlib
import functools
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matmill import _core
from matmill._array import (
    MOST_HOST_WORK,
    Array,
    NumpyArray,
    has_whole_strides,
    refuse_64_bit_integers,
)
from matmill._layout import Layout, Shape
from matmill._types import DTYPE_NAMES, numpy_dtype, stored_type

# DLPack's device types.
_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13


def to_array(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return NumpyArray(value)
    for module, name, kind in _KINDS:
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return kind(value)
    if not hasattr(value, "__dlpack__"):
        return NumpyArray(value)
    if _dlpack_gpu(value) is None:
        return NumpyArray(np.from_dlpack(value))
    return DlpackArray(value)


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

    def cast(self, type: str) -> Array:
        raise TypeError(f"the product needs {type}, but this array is {self.type}; convert it")

    def empty(self, shape: Shape, type: str) -> Array:
        raise TypeError(f"matmill cannot make another {self.value.__class__.__name__}; pass out=")

    def as_output(self) -> Array:
        if not self._writable:
            raise ValueError("out is read-only")
        return self


@functools.cache
def _torch() -> Any:
    torch = sys.modules["torch"]
    _core.know_torch(torch, MOST_HOST_WORK)
    return torch


class TorchArray(Array):
    """Tensor.__dlpack__ is slow, and refuses parameters and other GPUs than the current one."""

    follows_stream = True

    def __init__(self, value: Any) -> None:
        torch = _torch()
        if value.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                "a tensor requires a gradient, which matmill.matmul would lose; "
                "use matmill.torch.matmul, or detach() it"
            )
        on_gpu = value.is_cuda and torch.version.hip is None
        if value.layout != torch.strided or not (on_gpu or value.is_cpu):
            raise ValueError(
                f"a tensor is {value.layout} on {value.device}, but must be dense, in RAM or on a "
                "CUDA GPU"
            )
        gpu = value.get_device() if on_gpu else None
        super().__init__(value, tuple(value.shape), stored_type(value.dtype), gpu)
        self.readable &= not value.is_neg()

    def layout(self) -> Layout:
        value, size = self.value, self.value.element_size()
        strides = tuple(stride * size for stride in value.stride())
        return Layout(value.data_ptr(), self.type, self.shape, strides, value.is_conj())

    def cast(self, type: str) -> Array:
        if self.gpu is not None:
            refuse_64_bit_integers(self.value.dtype)
        elif str(self.value.dtype).endswith("int64"):
            return TorchArray(_torch().from_numpy(NumpyArray(self.value).cast(type).value))
        return TorchArray(self.value.resolve_neg().to(getattr(_torch(), DTYPE_NAMES[type])))

    def empty(self, shape: Shape, type: str) -> Array:
        dtype = getattr(_torch(), DTYPE_NAMES[type])
        return TorchArray(_torch().empty(shape, dtype=dtype, device=self.value.device))

    def adopt(self, array: NDArray[Any]) -> Any:
        # from_numpy does not know ml_dtypes.
        bits = _torch().from_numpy(array.view(f"i{array.itemsize}"))
        return bits.view(getattr(_torch(), array.dtype.name)).to(self.value.device)

    def assign(self, result: Array) -> None:
        _torch().autograd.graph.increment_version(self.value)

    def stream(self) -> int:
        return int(_torch().cuda.current_stream(self.gpu).cuda_stream)

    @contextlib.contextmanager
    def using(self, stream: int) -> Iterator[None]:
        cuda = _torch().cuda
        # Given 0, ExternalStream would make a new stream.
        chosen = cuda.ExternalStream(stream, self.gpu) if stream else cuda.default_stream(self.gpu)
        if stream != self.stream():
            chosen.wait_stream(cuda.current_stream(self.gpu))
        with cuda.stream(chosen):
            yield

    def record_stream(self) -> None:
        self.value.record_stream(_torch().cuda.current_stream(self.gpu))


class CupyArray(Array):
    follows_stream = True

    def __init__(self, value: Any) -> None:
        self._cupy = sys.modules["cupy"]
        super().__init__(value, value.shape, stored_type(value.dtype), value.device.id)
        self.readable &= has_whole_strides(value)

    def layout(self) -> Layout:
        return Layout(self.value.data.ptr, self.type, self.shape, self.value.strides)

    def cast(self, type: str) -> Array:
        refuse_64_bit_integers(self.value.dtype)
        with self.value.device:
            return CupyArray(self.value.astype(numpy_dtype(type)))

    def empty(self, shape: Shape, type: str) -> Array:
        with self.value.device:
            return CupyArray(self._cupy.empty(shape, numpy_dtype(type)))

    def adopt(self, array: NDArray[Any]) -> Any:
        with self.value.device:
            return self._cupy.asarray(array)

    def stream(self) -> int:
        with self.value.device:
            return int(self._cupy.cuda.get_current_stream().ptr)

    @contextlib.contextmanager
    def using(self, stream: int) -> Iterator[None]:
        cuda = self._cupy.cuda
        with self.value.device:
            current = cuda.get_current_stream()
            if stream == current.ptr:
                yield
                return
            if hasattr(cuda.Stream, "from_external"):
                handle = SimpleNamespace(__cuda_stream__=lambda: (0, stream))
                chosen = cuda.Stream.from_external(handle)
            else:  # Before CuPy 14.
                chosen = cuda.ExternalStream(stream)
            chosen.wait_event(current.record())
            with chosen:
                yield


class JaxArray(Array):
    """JAX has no current stream, so a product waits for its inputs, and then for its result."""

    def __init__(self, value: Any) -> None:
        self._jax = sys.modules["jax"]
        if isinstance(value, self._jax.core.Tracer):
            raise TypeError("matmill.matmul cannot be traced; call it outside jit, grad and vmap")
        super().__init__(value, value.shape, stored_type(value.dtype), _dlpack_gpu(value))

    def layout(self) -> Layout:
        self._capsule = self.value.block_until_ready().__dlpack__()
        address, type, shape, strides, _ = _core.describe_capsule(self._capsule)
        return Layout(address, type, shape, strides)

    def _dtype(self, type: str) -> np.dtype[Any]:
        dtype = numpy_dtype(type)
        if self._jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"this product needs {type}; set jax_enable_x64, or use float32 arrays")
        return dtype

    def cast(self, type: str) -> Array:
        dtype = self._dtype(type)
        if self.gpu is None:
            return NumpyArray(self.value).cast(type)
        refuse_64_bit_integers(self.value.dtype)
        return JaxArray(self.value.astype(dtype))

    def empty(self, shape: Shape, type: str) -> Array:
        # It is written in place before anything else sees it. Only the result of a computation is
        # sure to have memory of its own, and zeros(()) is not one.
        (device,) = self.value.devices()
        with self._jax.default_device(device):
            return JaxArray(self._jax.numpy.zeros(shape or 1, self._dtype(type)).reshape(shape))

    def adopt(self, array: NDArray[Any]) -> Any:
        """Unless JAX has 64 bits, integers that fit are narrowed, as its own indices are."""
        if array.dtype != np.int64 or np.abs(array).max(initial=0) >= 2**31:
            self._dtype(stored_type(array.dtype) or "f64")
        (device,) = self.value.devices()
        return self._jax.device_put(array, device)

    def as_output(self) -> Array:
        raise TypeError("out is a JAX array, and those cannot be changed; use add=")


_KINDS = (
    ("torch", "Tensor", TorchArray),
    ("cupy", "ndarray", CupyArray),
    ("jax", "Array", JaxArray),
)
