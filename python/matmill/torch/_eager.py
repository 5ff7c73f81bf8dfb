"""Products of plain tensors that pass by the dispatcher, when nothing needs to see the operator.

The dispatcher's round trips through Python cost the host several times what a small product does.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import _SingleLevelFunction

from matmill._arrays.torch_array import known_torch
from matmill._core import quick_product
from matmill.torch._operator import ACTIVATIONS, SMOOTH, gradients, product

known_torch()


def eager_product(
    a: Tensor, b: Tensor, transposes: bool, bias: Tensor | None, activation: str | None
) -> Tensor | None:
    """With a matrix `b`, or its transpose, in the inputs' own type. None if the operator must."""
    if torch.compiler.is_compiling() or activation not in ACTIVATIONS:
        return None
    result: Tensor | None = quick_product(
        a, b, transposes, bias, ACTIVATIONS.index(activation), _attach
    )
    return result


def _attach(
    a: Tensor, b: Tensor, transposes: bool, bias: Tensor | None, code: int, output: Tensor
) -> Tensor:
    activation = ACTIVATIONS[code]
    # In a tuple, the output does not count as an input.
    result: Tensor = _Formed.apply(a, b, bias, (output, transposes, activation == "relu"))
    return SMOOTH[activation](result) if activation in SMOOTH else result


def _any_product(a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    result = eager_product(a, b, False, None, None)
    return product(a, b, dtype) if result is None else result


class _Formed(_SingleLevelFunction):  # type: ignore[misc, unused-ignore]
    """Gives a product that is formed already its gradients."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        a, b, bias, (output, ctx.transposes, rectified) = arguments
        ctx.save_for_backward(a, b, bias, output if rectified else None)
        result: Tensor = output
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        a, b, bias, output = ctx.saved_tensors
        wants_a, wants_b, wants_bias, _ = ctx.needs_input_grad
        rows, grad, output = (
            None if x is None else x.reshape(-1, x.shape[-1]) for x in (a, grads[0], output)
        )
        assert grad is not None
        saved = rows, b.mT if ctx.transposes else b, bias, None, None, output
        wanted = wants_a, wants_b, False, wants_bias, False, False, False
        grad_a, grad_b, _, grad_bias, *_ = gradients(saved, wanted, grad, _any_product)
        if grad_a is not None:
            grad_a = grad_a.view(a.shape)
        if grad_b is not None and ctx.transposes:
            grad_b = grad_b.mT
        return grad_a, grad_b, grad_bias, None
