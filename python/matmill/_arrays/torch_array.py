"""PyTorch's tensors as operands, and the kinds of them that a product by address cannot honour."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from matmill import _core
from matmill._arrays.base import MOST_HOST_WORK, Allocate, Array, NumpyArray, refuse_64_bit_integers
from matmill._arrays.layout import Layout, Shape
from matmill._types import DTYPE_NAMES
from matmill._warnings import warn_of_overflow

_USE_OPERATOR = "use matmill.torch.matmul"


@functools.cache
def known_torch() -> Any:
    torch = sys.modules["torch"]
    _core.know_torch(torch, MOST_HOST_WORK, warn_of_overflow)
    return torch


def _tracer() -> str | None:
    """What is recording or faking this thread's operations, and would not see a product."""
    torch = known_torch()
    if torch.jit.is_tracing():
        return "torch.jit.trace"
    modes, keys = torch.utils._python_dispatch, torch._C._TorchDispatchModeKey
    if not modes.is_in_torch_dispatch_mode():
        return None
    if modes._detect_infra_mode(keys.PROXY) or modes._detect_infra_mode(keys.FUNCTIONAL):
        return "make_fx or torch.export"
    return "FakeTensorMode" if torch._C._get_dispatch_mode(keys.FAKE) else None


def _obstacle(value: Any) -> str | None:
    """Why the bytes at a tensor's address are not all there is to it, and what to do."""
    torch = known_torch()
    if type(value).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        name = type(value).__name__
        return f"is a {name}, which has its own __torch_dispatch__; {_USE_OPERATOR}, or unwrap it"
    if torch._is_functional_tensor(value):
        return f"is functionalized, and so has no memory; {_USE_OPERATOR}"
    if torch._C._functorch.is_functorch_wrapped_tensor(value):
        return f"is wrapped by a torch.func transform, such as vmap, grad or jvp; {_USE_OPERATOR}"
    if value.requires_grad and torch.is_grad_enabled():
        lost = "requires a gradient, which matmill.matmul would lose"
        return f"{lost}; {_USE_OPERATOR}, or detach() it"
    if value.is_nested:
        return "is nested; multiply each part of its unbind(), or pad it"
    if value.is_quantized:
        return "is quantized; dequantize() it, or pass its int_repr() to matmill.torch.linear"
    on_gpu = value.is_cuda and torch.version.hip is None
    if value.layout != torch.strided or not (on_gpu or value.is_cpu):
        cure = "move it with to()" if value.layout == torch.strided else "use its to_dense()"
        cure = _USE_OPERATOR if value.is_meta else cure
        return (
            f"is {value.layout} on {value.device}, but must be dense, in RAM or on a CUDA GPU; "
            f"{cure}"
        )
    if torch.autograd.forward_ad.unpack_dual(value).tangent is not None:
        return f"is dual, and matmill.matmul would lose its tangent; {_USE_OPERATOR}"
    if value._is_zerotensor():
        return "is a zero tensor, which has no memory; clone() it"
    if value.numel() and value.data_ptr() == value.storage_offset() * value.element_size():
        return "has no memory, since its storage was freed; give it back its entries first"
    return None


def check_tensor(value: Any, name: str = "a tensor") -> None:
    if tracer := _tracer():
        raise ValueError(f"{tracer} cannot see what matmill.matmul does; {_USE_OPERATOR}")
    if obstacle := _obstacle(value):
        raise ValueError(f"{name} {obstacle}")


def allocate_workspace(device: Any, size: int) -> tuple[object, int] | None:
    torch = known_torch()
    try:
        workspace = torch.empty(size, dtype=torch.uint8, device=device)
    except torch.cuda.OutOfMemoryError:
        return None
    return workspace, workspace.data_ptr()


class TorchArray(Array):
    """Tensor.__dlpack__ is slow, and refuses parameters and other GPUs than the current one."""

    follows_stream = True

    def __init__(self, value: Any) -> None:
        check_tensor(value)
        gpu = value.get_device() if value.is_cuda else None
        super().__init__(value, tuple(value.shape), value.dtype, gpu)
        self.readable &= not value.is_neg()
        self.namespace = known_torch()

    def layout(self) -> Layout:
        value, size = self.value, self.itemsize
        strides = tuple(stride * size for stride in value.stride())
        return Layout(value.data_ptr(), self.type, self.shape, strides, value.is_conj())

    def owns_memory(self) -> bool:
        return bool(self.value.untyped_storage().resizable())

    def largest(self) -> float:
        # Most operations lack the unsigned types.
        return float(self.value.double().abs().max())

    def dtype(self, type: str) -> Any:
        return getattr(known_torch(), DTYPE_NAMES[type])

    def cast(self, type: str) -> Array:
        if self.gpu is not None:
            refuse_64_bit_integers(self.value.dtype)
        elif str(self.value.dtype).endswith("int64") and type in ("f64", "c128", "i64"):
            return TorchArray(known_torch().from_numpy(NumpyArray(self.value).cast(type).value))
        return TorchArray(self.value.resolve_neg().resolve_conj().to(self.dtype(type)))

    def empty(self, shape: Shape, type: str) -> Array:
        return TorchArray(
            known_torch().empty(shape, dtype=self.dtype(type), device=self.value.device)
        )

    def adopt(self, array: NDArray[Any]) -> Any:
        # from_numpy does not know ml_dtypes.
        bits = known_torch().from_numpy(array.view(f"i{min(array.itemsize, 8)}"))
        return bits.view(getattr(known_torch(), array.dtype.name)).to(self.value.device)

    def in_numpy(self) -> Array | None:
        if self.gpu is not None or self.type in ("bf16", "e4m3", "e5m2"):
            return None
        return NumpyArray(self.value.numpy(force=True))

    def assign(self, result: Array) -> None:
        super().assign(result)
        known_torch().autograd.graph.increment_version(self.value)

    def allocator(self) -> Allocate | None:
        return functools.partial(allocate_workspace, self.value.device)

    def stream(self) -> int:
        return int(known_torch().cuda.current_stream(self.gpu).cuda_stream)

    @contextlib.contextmanager
    def using(self, stream: int) -> Iterator[None]:
        cuda = known_torch().cuda
        # Given 0, ExternalStream would make a new stream.
        chosen = cuda.ExternalStream(stream, self.gpu) if stream else cuda.default_stream(self.gpu)
        if stream != self.stream():
            chosen.wait_stream(cuda.current_stream(self.gpu))
        with cuda.stream(chosen):
            self.value.record_stream(chosen)
            yield
