"""The PyTorch operator matmill::gemm: its kernel, its derivatives and its rule for vmap.

The derivatives are its Autograd kernel, as those of PyTorch's own operators are, so that they hold
wherever it is met: at each level of torch.func, and in a traced or compiled graph. An operator from
torch.library.custom_op would drop tangents, and torch.compile refuses a Function that has a jvp.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from matmill import _core
from matmill._arrays.layout import Layout
from matmill._arrays.torch_array import allocate_workspace
from matmill._groups import gemm_calls, grouped_shape
from matmill._types import DTYPE_NAMES
from matmill.torch import _segments

SMOOTH = {
    "gelu": torch.nn.functional.gelu,
    "gelu_tanh": functools.partial(torch.nn.functional.gelu, approximate="tanh"),
    "silu": torch.nn.functional.silu,
}
ACTIVATIONS = (None, "relu", *SMOOTH)  # In the order of their codes.
DTYPES = {type: getattr(torch, name) for type, name in DTYPE_NAMES.items()}
TYPES = {dtype: type for type, dtype in DTYPES.items()}


class _Arguments(NamedTuple):
    """The operator's. The dispatcher leaves out those at the end that have their defaults."""

    a: Tensor
    b: Tensor
    out_dtype: torch.dtype
    bias: Tensor | None
    activation: str | None
    scale_a: Tensor | None
    scale_b: Tensor | None
    offsets: Tensor | None = None
    batch_invariant: bool = False

    def is_segmented(self) -> bool:
        scales = self.scale_a, self.scale_b
        return self.offsets is not None or _segments.has_blocks(self.a, self.b, *scales)


def product(
    a: Tensor,
    b: Tensor,
    out_dtype: torch.dtype,
    bias: Tensor | None = None,
    activation: str | None = None,
    scale_a: Tensor | None = None,
    scale_b: Tensor | None = None,
    offsets: Tensor | None = None,
    batch_invariant: bool = False,
) -> Tensor:
    """The operator. Each tensor but the offsets has two axes or more.

    Those before the last two broadcast, or with offsets are for the groups.
    """
    result: Tensor = torch.ops.matmill.gemm.default(
        a, b, out_dtype, bias, activation, scale_a, scale_b, offsets, batch_invariant
    )
    return result


def _tensors(arguments: tuple[Any, ...]) -> list[Tensor]:
    return [x for x in arguments if isinstance(x, Tensor)]


def _allocate_result(*arguments: Any) -> Tensor:
    """Also the operator's whole effect on fake tensors, whose sizes may be symbols."""
    a, b, out_dtype, *_, offsets, _ = _Arguments(*arguments)
    for x in _tensors(arguments):
        if x.device != a.device:
            raise ValueError(f"the tensors are on {a.device} and {x.device}, not on one device")
    if offsets is not None:
        return a.new_empty(grouped_shape(a.shape, b.shape, offsets.shape), dtype=out_dtype)
    batch = a.shape[:-2]
    for x in _tensors(arguments[1:]):
        if x.ndim > 2:
            batch = torch.broadcast_shapes(batch, x.shape[:-2])
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"{a.shape[-1]} columns meet {b.shape[-2]} rows, in {a.shape} @ {b.shape}")
    return a.new_empty((*batch, a.shape[-2], b.shape[-1]), dtype=out_dtype)


def _layout(x: Tensor) -> Layout:
    """The dispatcher has already applied any pending negation or conjugation."""
    size = x.element_size()
    return Layout(x.data_ptr(), TYPES[x.dtype], tuple(x.shape), tuple(s * size for s in x.stride()))


def _run(*arguments: Any) -> Tensor:
    a, b, _, bias, activation, scale_a, scale_b, offsets, batch_invariant = _Arguments(*arguments)
    c = _allocate_result(*arguments)
    gpu = c.get_device() if c.is_cuda else None
    given = {"a": a, "b": b, "c": c, "bias": bias, "scale_a": scale_a, "scale_b": scale_b}
    layouts = {name: _layout(x) for name, x in given.items() if x is not None}
    for call in gemm_calls(layouts, None if offsets is None else _layout(offsets)):
        _core.gemm(
            gpu,
            stream=0 if gpu is None else torch.cuda.current_stream(gpu).cuda_stream,
            activation=ACTIVATIONS.index(activation),
            allocate=functools.partial(allocate_workspace, c.device),
            batch_invariant=batch_invariant,
            **call,
        )
    return c


def _unpacked(x: Tensor) -> tuple[Tensor, Tensor | None]:
    """There is only one level of dual tensors, and a compiled graph enters it unseen by Python."""
    primal, tangent = forward_ad.unpack_dual(x, level=0)
    return primal, tangent


def _scaled(x: Tensor, *scales: Tensor | None) -> Tensor:
    for scale in scales:
        x = x if scale is None else x * scale
    return x


def _wide_dtype(a: Tensor) -> torch.dtype:
    """Eight bits cannot hold a derivative."""
    return torch.float32 if a.element_size() == 1 else a.dtype


def _below_autograd(keys: Any, *arguments: Any) -> Tensor:
    with torch._C._AutoDispatchBelowAutograd():
        below = keys & torch._C._after_autograd_keyset
        result: Tensor = torch.ops.matmill.gemm.default.redispatch(below, *arguments)
    return result


class _Gemm(_SingleLevelFunction):  # type: ignore[misc, unused-ignore]
    """The derivatives at one level of torch.func, or outside it. The activation is relu or none."""

    @staticmethod
    def forward(ctx: Any, keys: Any, modes: tuple[bool, bool], *arguments: Any) -> Tensor:
        # A Function turns both modes off, but the levels below this one have derivatives too.
        with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):
            output = _below_autograd(keys, *arguments)
        a, b, ctx.dtype, bias, activation, scale_a, scale_b, offsets, ctx.invariant = arguments
        ctx.segmented = _Arguments(*arguments).is_segmented()
        saved = a, b, bias, scale_a, scale_b, output if activation else None, offsets
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        ctx.shape = output.shape
        ctx.set_materialize_grads(False)
        return output

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        if grads[0] is None:
            return (None,) * len(ctx.needs_input_grad)
        *saved, offsets = ctx.saved_tensors
        wanted = ctx.needs_input_grad[2:-2]
        alike = functools.partial(product, offsets=offsets, batch_invariant=ctx.invariant)
        if ctx.segmented:
            found = _segments.gradients(saved, offsets, wanted, grads[0], alike)
        else:
            found = gradients(saved, wanted, grads[0], alike)
        return None, None, *found, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor | None:
        if not ctx.dtype.is_floating_point and not ctx.dtype.is_complex:
            return None
        with forward_ad._set_fwd_grad_enabled(True):
            *saved, offsets = (None if x is None else _unpacked(x)[0] for x in ctx.saved_tensors)
            alike = functools.partial(product, offsets=offsets, batch_invariant=ctx.invariant)
            if ctx.segmented:
                terms = _segments.tangent_terms(saved, offsets, tangents[2:-2], ctx.shape, alike)
            else:
                terms = _tangent_terms(saved, tangents[2:-2], alike)
            tangent = functools.reduce(torch.add, terms).to(ctx.dtype)
            if (output := saved[-1]) is not None:
                tangent = torch.where(output <= 0, 0, tangent)
            return tangent.expand(ctx.shape).contiguous()


def gradients(
    saved: Any, wanted: tuple[bool, ...], grad: Tensor, product: Callable[..., Tensor]
) -> tuple[Tensor | None, ...]:
    a, b, bias, scale_a, scale_b, output = saved
    wants_a, wants_b, _, wants_bias, _, wants_scale_a, wants_scale_b = wanted
    grad_a = grad_b = grad_bias = grad_scale_a = grad_scale_b = None
    if output is not None:
        grad = grad.masked_fill(output <= 0, 0)
    if wants_bias:
        grad_bias = grad.to(bias.dtype).sum_to_size(bias.shape)
    if wants_scale_a or wants_scale_b:
        terms = grad * product(a, b, torch.float32)
        if wants_scale_a:
            grad_scale_a = _scaled(terms, scale_b).sum_to_size(scale_a.shape)
        if wants_scale_b:
            grad_scale_b = _scaled(terms, scale_a).sum_to_size(scale_b.shape)

    dtype = _wide_dtype(a)
    grad = _scaled(grad, scale_a, scale_b).to(dtype)
    if wants_a:
        grad_a = product(grad, b.to(dtype).mH, dtype).sum_to_size(a.shape).to(a.dtype)
    if wants_b:
        if b.ndim == 2:  # One tall product sums over the batch.
            a = a.expand(*grad.shape[:-1], -1)
            a, grad = (x.reshape(math.prod(x.shape[:-1]), x.shape[-1]) for x in (a, grad))
        grad_b = product(a.to(dtype).mH, grad, dtype).sum_to_size(b.shape).to(b.dtype)
    return grad_a, grad_b, None, grad_bias, None, grad_scale_a, grad_scale_b


def _tangent_terms(saved: Any, tangents: Any, product: Callable[..., Tensor]) -> list[Tensor]:
    """They broadcast to the result's shape. At least one input has a tangent."""
    a, b, _, scale_a, scale_b, _ = saved
    of_a, of_b, _, of_bias, _, of_scale_a, of_scale_b = tangents
    dtype = _wide_dtype(a)
    sums = torch.promote_types(dtype, torch.float32)
    terms = [
        _scaled(product(left.to(dtype), right.to(dtype), sums), scale_a, scale_b)
        for left, right in ((of_a, b), (a, of_b))
        if left is not None and right is not None
    ]
    if of_scale_a is not None or of_scale_b is not None:
        plain = product(a, b, torch.float32)
        pairs = (of_scale_a, scale_b), (of_scale_b, scale_a)
        terms += [_scaled(plain, *pair) for pair in pairs if pair[0] is not None]
    if of_bias is not None:
        terms.append(of_bias.clone())
    return terms


def _autograd(keys: Any, *arguments: Any) -> Tensor:
    backward, forward = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
    if not any(
        (backward and x.requires_grad) or (forward and _unpacked(x)[1] is not None)
        for x in _tensors(arguments)
    ):
        return _below_autograd(keys, *arguments)
    given = _Arguments(*arguments)
    # A smooth activation's derivative needs its argument, which the fused kernel never stores.
    smooth = SMOOTH.get(given.activation or "")
    arguments = given._replace(activation=None) if smooth else given
    with enable_single_level_autograd_function():
        result: Tensor = _Gemm.apply(keys, (backward, forward), *arguments)
    return smooth(result) if smooth else result


def _vmap(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
    """The mapped axis becomes the first of the batch."""
    pairs = list(zip(arguments, axes, strict=True))
    if _Arguments(*arguments).offsets is not None:  # The groups are the only batch.
        each = (
            product(*(x if axis is None else x.select(axis, i) for x, axis in pairs))
            for i in range(info.batch_size)
        )
        return torch.stack(list(each)), 0
    rank = max(x.ndim - (axis is not None) for x, axis in pairs if isinstance(x, Tensor))
    moved = (
        x if axis is None else x.movedim(axis, 0)[(slice(None), *[None] * (rank + 1 - x.ndim))]
        for x, axis in pairs
    )
    given = _Arguments(*moved)
    a, bias = given.a, given.bias
    same_rows = given.scale_a is None and (bias is None or bias.shape[-2] == 1)
    if rank == 2 and same_rows and all(axis is None for axis in axes[1:]):  # One tall product.
        rows = product(*given._replace(a=a.flatten(0, 1)))
        return rows.view(*a.shape[:2], given.b.shape[1]), 0
    return product(*given), 0


_library = torch.library.Library("matmill", "FRAGMENT")
_library.define(
    "gemm(Tensor a, Tensor b, ScalarType out_dtype, Tensor? bias, str? activation, "
    "Tensor? scale_a, Tensor? scale_b, Tensor? offsets=None, bool batch_invariant=False) -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag],
)
for _device in ("CPU", "CUDA"):
    _library.impl("gemm", torch.compiler.disable(_run), _device)
_library.impl("gemm", torch.compiler.disable(_autograd), "Autograd", with_keyset=True)
torch.library.register_fake("matmill::gemm", _allocate_result, lib=_library)
torch.library.register_vmap("matmill::gemm", _vmap, lib=_library)
