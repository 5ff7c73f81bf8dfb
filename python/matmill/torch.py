"""Products as PyTorch operators: differentiable, under torch.func and torch.compile, in graphs."""

import math
from typing import Literal

import torch
from torch import Tensor

from matmill._core import gemm_writes, longest_i32_sum, result_type
from matmill._eager import eager_product
from matmill._operator import ACTIVATIONS, DTYPES, TYPES, product

__all__ = ["linear", "matmul"]

_HALF = (torch.float16, torch.bfloat16)

# torch.compile cannot follow a call into the library, so its rules are looked up.
_WRITES = {type: [DTYPES[out] for out in DTYPES if gemm_writes(type, out)] for type in DTYPES}
_USUAL, _USUAL_IF_LONG = (
    {type: DTYPES[result_type(type, k, 1, 0, None)] for type in DTYPES}
    for k in (1, longest_i32_sum + 1)
)


def matmul(input: Tensor, other: Tensor, *, out_dtype: torch.dtype | None = None) -> Tensor:
    """Returns input @ other, with the shapes of torch.matmul."""
    input, other = _autocast(input), _autocast(other)
    if out_dtype is None and (result := eager_product(input, other, False, None, None)) is not None:
        return result
    if input.ndim == 0 or other.ndim == 0:
        raise ValueError("a scalar is no matrix")
    out_dtype = _result_dtype(input, other, out_dtype, fractions=False)
    a = input.unsqueeze(0) if input.ndim == 1 else input
    b = other.unsqueeze(1) if other.ndim == 1 else other
    result = product(a, b, out_dtype)
    if input.ndim == 1:
        result = result.squeeze(-2)
    return result.squeeze(-1) if other.ndim == 1 else result


def linear(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    activation: Literal["relu", "gelu", "gelu_tanh", "silu"] | None = None,
    scale_a: Tensor | float | None = None,
    scale_b: Tensor | float | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """Returns activation(scale_a * scale_b * (input @ weight.T) + bias), as one kernel.

    The scales are for int8 and fp8 inputs. Each is one number, or one for each row of its matrix.
    """
    input, weight = _autocast(input), _autocast(weight)
    plain = scale_a is None and scale_b is None and out_dtype is None
    if plain and (result := eager_product(input, weight, True, bias, activation)) is not None:
        return result
    if activation not in ACTIVATIONS:
        raise ValueError(f"activation is {activation!r}, but must be one of {ACTIVATIONS}")
    if input.ndim == 0 or weight.ndim != 2:
        raise ValueError(
            f"input has {input.ndim} axes and weight {weight.ndim}, not 1 or more and 2"
        )
    smooth = activation not in (None, "relu")
    scaled = scale_a is not None or scale_b is not None
    fractions = smooth or scaled or (bias is not None and bias.is_floating_point())
    out_dtype = _result_dtype(input, weight, out_dtype, fractions)

    m, n = math.prod(input.shape[:-1]), weight.shape[0]
    a = input.reshape(m, input.shape[-1])
    if bias is not None:
        keep = bias.dtype == torch.float32 and out_dtype in _HALF
        bias = _vector("bias", bias if keep else bias.to(out_dtype), n).unsqueeze(0)
    rows = None if scale_a is None else _scale("scale_a", scale_a, a).unsqueeze(1)
    cols = None if scale_b is None else _scale("scale_b", scale_b, weight).unsqueeze(0)

    result = product(a, weight.mT, out_dtype, bias, activation, rows, cols)
    return result.view(*input.shape[:-1], n)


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
        usual = _USUAL_IF_LONG if type == "i8" and a.shape[-1] > longest_i32_sum else _USUAL
        asked = torch.float32 if type == "i8" and fractions else usual[type]
    if asked not in _WRITES[type]:
        raise TypeError(f"gemm does not give {asked} from {a.dtype}")
    return asked


def _vector(name: str, x: Tensor, length: int) -> Tensor:
    if x.numel() != 1 and x.numel() != length:
        raise ValueError(f"{name} has {x.numel()} entries, but must have 1 or {length}")
    return x.reshape(x.numel())


def _scale(name: str, scale: Tensor | float, matrix: Tensor) -> Tensor:
    if isinstance(scale, Tensor):
        return _vector(name, scale.float(), matrix.shape[0])
    return torch.full((1,), scale, dtype=torch.float32, device=matrix.device)
