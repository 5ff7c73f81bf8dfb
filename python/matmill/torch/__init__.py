"""Products as PyTorch operators: differentiable, under torch.func and torch.compile, in graphs."""

import math
from typing import Literal

import torch
from torch import Tensor

from matmill._core import gemm_supports, max_i32_k, result_type
from matmill.torch._eager import eager_product
from matmill.torch._operator import ACTIVATIONS, DTYPES, TYPES, product
from matmill.torch._segments import BLOCK

__all__ = ["linear", "matmul"]

_HALF = (torch.float16, torch.bfloat16)

# torch.compile cannot follow a call into the library, so its rules are looked up.
_WRITES = {type: [DTYPES[out] for out in DTYPES if gemm_supports(type, out)] for type in DTYPES}
_USUAL, _USUAL_IF_LONG = (
    {type: DTYPES[result_type(type, k, 1, 0, None)] for type in DTYPES} for k in (1, max_i32_k + 1)
)


def matmul(
    input: Tensor,
    other: Tensor,
    *,
    offsets: Tensor | None = None,
    scale_a: Tensor | float | None = None,
    scale_b: Tensor | float | None = None,
    batch_invariant: bool = False,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """Returns input @ other, with the shapes of torch.matmul, or with offsets of torch._grouped_mm.

    The options are those of matmill.matmul.
    """
    input, other = _autocast(input), _autocast(other)
    scaled = scale_a is not None or scale_b is not None
    plain = not scaled and offsets is None and not batch_invariant and out_dtype is None
    if plain and (result := eager_product(input, other, False, None, None)) is not None:
        return result
    if input.ndim == 0 or other.ndim == 0:
        raise ValueError("a scalar is no matrix")
    out_dtype = _result_dtype(input, other, out_dtype, fractions=scaled)
    _check_offsets(offsets)
    a = input.unsqueeze(0) if input.ndim == 1 else input
    b = other.unsqueeze(1) if other.ndim == 1 else other
    rows, cols = (None if x is None else _as_tensor(x, a) for x in (scale_a, scale_b))
    rows = rows.reshape(-1, 1) if rows is not None and rows.ndim < 2 else rows
    cols = cols.reshape(1, -1) if cols is not None and cols.ndim < 2 else cols
    result = product(a, b, out_dtype, None, None, rows, cols, offsets, batch_invariant)
    if input.ndim == 1:
        result = result.squeeze(-2)
    return result.squeeze(-1) if other.ndim == 1 else result


def linear(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    activation: Literal["relu", "gelu", "gelu_tanh", "silu"] | None = None,
    offsets: Tensor | None = None,
    scale_a: Tensor | float | None = None,
    scale_b: Tensor | float | None = None,
    batch_invariant: bool = False,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """Returns activation(scale_a * scale_b * (input @ weight.T) + bias), as one kernel.

    The scales are for int8 and fp8 inputs. Each is one number, or one for each row of its matrix,
    or for fp8 one for each block of 1 x 128 or 128 x 128.

    With offsets, the rows of input are in groups that end there. The weight then has a first axis
    for the groups, and so may the bias and scale_b.
    """
    input, weight = _autocast(input), _autocast(weight)
    scaled = scale_a is not None or scale_b is not None
    plain = not scaled and offsets is None and not batch_invariant and out_dtype is None
    if plain and (result := eager_product(input, weight, True, bias, activation)) is not None:
        return result
    if activation not in ACTIVATIONS:
        raise ValueError(f"activation is {activation!r}, but must be one of {ACTIVATIONS}")
    axes = 2 if offsets is None else 3
    if input.ndim == 0 or weight.ndim != axes:
        raise ValueError(
            f"input has {input.ndim} axes and weight {weight.ndim}, not 1 or more and {axes}"
        )
    smooth = activation not in (None, "relu")
    fractions = smooth or scaled or (bias is not None and bias.is_floating_point())
    out_dtype = _result_dtype(input, weight, out_dtype, fractions)
    _check_offsets(offsets)

    a = input.reshape(math.prod(input.shape[:-1]), input.shape[-1])
    if bias is not None:
        keep = bias.dtype == torch.float32 and out_dtype in _HALF
        bias = _for_rows("bias", bias if keep else bias.to(out_dtype), weight).mT
    rows = cols = None
    if scale_a is not None:
        rows = _as_tensor(scale_a, a)
        rows = _scale("scale_a", rows.flatten(0, -2) if rows.ndim > 2 else rows, a)
    if scale_b is not None:
        cols = _scale("scale_b", _as_tensor(scale_b, weight), weight).mT

    result = product(
        a, weight.mT, out_dtype, bias, activation, rows, cols, offsets, batch_invariant
    )
    return result.view(*input.shape[:-1], weight.shape[-2])


def _autocast(x: Tensor) -> Tensor:
    device = "cuda" if x.is_cuda else "cpu"
    if x.dtype in (torch.float32, *_HALF) and torch.is_autocast_enabled(device):
        return x.to(torch.get_autocast_dtype(device))
    return x


def _result_dtype(a: Tensor, b: Tensor, asked: torch.dtype | None, fractions: bool) -> torch.dtype:
    type = TYPES.get(a.dtype)
    if a.dtype != b.dtype or type is None:
        raise TypeError(f"the inputs are {a.dtype} and {b.dtype}, but must share a type of gemm's")
    if asked is None:
        usual = _USUAL_IF_LONG if type == "i8" and a.shape[-1] > max_i32_k else _USUAL
        asked = torch.float32 if type == "i8" and fractions else usual[type]
    if asked not in _WRITES[type]:
        raise TypeError(f"gemm does not give {asked} from {a.dtype}")
    return asked


def _check_offsets(offsets: Tensor | None) -> None:
    if offsets is not None and offsets.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"offsets is {offsets.dtype}, but must be int32 or int64")


def _as_tensor(scale: Tensor | float, beside: Tensor) -> Tensor:
    if isinstance(scale, Tensor):
        return scale.float()
    return torch.full((1,), scale, dtype=torch.float32, device=beside.device)


def _for_rows(name: str, x: Tensor, matrix: Tensor) -> Tensor:
    """One value or one for each row, as a column, or as a column for each group."""
    rows = matrix.shape[-2]
    if matrix.ndim == 3 and x.ndim > 1 and x.shape[0] == matrix.shape[0]:
        x = x.flatten(1)
    else:
        x = x.reshape(x.numel())
    if x.shape[-1] != 1 and x.shape[-1] != rows:
        raise ValueError(f"{name} has {x.shape[-1]} entries, but must have 1 or {rows}")
    return x.unsqueeze(-1)


def _scale(name: str, scale: Tensor, matrix: Tensor) -> Tensor:
    """With the axes of its matrix."""
    rows, k = matrix.shape[-2:]
    down, across = (rows + BLOCK - 1) // BLOCK, (k + BLOCK - 1) // BLOCK
    is_fp8 = matrix.is_floating_point() and matrix.element_size() == 1
    fits = scale.ndim == matrix.ndim and scale.shape[-2:] in ((rows, across), (down, across))
    if not is_fp8 or not fits:
        return _for_rows(name, scale, matrix)
    if rows > 1 and scale.shape[-2:] == (1, rows):
        raise ValueError(
            f"{name} has shape {tuple(scale.shape)}, which could be for {rows} rows or for as many "
            f"blocks of k; transpose it for the first, or expand it to {rows} rows for the second"
        )
    return scale
