"""The derivatives of a product with groups or block scales.

Each operand is multiplied by its scales, and the rest is as for a plain product. The gradients of a
grouped product are grouped products themselves, along the axis that their operands' shapes imply.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

BLOCK = 128
Product = Callable[..., Tensor]


def has_blocks(a: Tensor, b: Tensor, scale_a: Tensor | None, scale_b: Tensor | None) -> bool:
    of_a = scale_a is not None and scale_a.shape[-2:] not in ((1, 1), (a.shape[-2], 1))
    return of_a or (scale_b is not None and scale_b.shape[-2:] not in ((1, 1), (1, b.shape[-1])))


def _group_of_each(length: int, offsets: Tensor) -> Tensor:
    """What lies past the last end goes with the last group."""
    places = torch.arange(length, device=offsets.device)
    ends = offsets.long().cummax(0).values
    return torch.searchsorted(ends, places, right=True).clamp(max=offsets.shape[0] - 1)


def _block_sums(x: Tensor, side: int, count: int, dtype: torch.dtype) -> Tensor:
    if count == x.shape[side]:
        return x
    if count == 1:
        return x.sum(side, keepdim=True, dtype=dtype)
    padding = (0, 0) * (-1 - side) + (0, count * BLOCK - x.shape[side])
    return (
        torch.nn.functional.pad(x, padding).unflatten(side, (count, BLOCK)).sum(side, dtype=dtype)
    )


class _Spread:
    """From scales, or a bias, to the entries of the matrix that they cover, and back.

    `axis` is the one that groups divide, if the matrix is not a batch of them.
    """

    def __init__(self, few: Tensor, shape: Any, offsets: Tensor | None, axis: int) -> None:
        self._few = few
        self._shape = shape
        self._axis = axis
        self._groups = None
        if offsets is not None and len(shape) == 2 and few.ndim == 3:
            self._groups = _group_of_each(shape[axis], offsets).clamp(max=few.shape[0] - 1)

    def of(self, few: Tensor) -> Tensor:
        rows, cols = self._along(-2).unsqueeze(1), self._along(-1)
        if self._groups is None:
            return few[..., rows, cols]
        return few[self._groups.unsqueeze(-3 - self._axis), rows, cols]

    def sums(self, entries: Tensor, product: Product) -> Tensor:
        """They are the same in every run, which on a GPU those of index_add are not."""
        few, axis = self._few, self._axis
        dtype = torch.promote_types(entries.dtype, torch.float32)
        for side in -2, -1:
            if self._groups is None or side != axis:
                entries = _block_sums(entries, side, few.shape[side], dtype)
        if self._groups is not None:
            owners = self._groups * few.shape[axis] + self._along(axis)
            each = torch.arange(few.shape[0] * few.shape[axis], device=few.device)
            ends = torch.searchsorted(owners, each, right=True)
            lines = entries.movedim(axis, 0)
            sums = product(lines.new_ones(1, lines.shape[0]), lines, dtype, offsets=ends)
            entries = sums.view(few.shape[0], few.shape[axis], lines.shape[1]).movedim(1, axis)
        return entries.to(dtype).sum_to_size(few.shape).to(few.dtype)

    def _along(self, side: int) -> Tensor:
        count, length = self._few.shape[side], self._shape[side]
        step = 1 if count == length else BLOCK if count > 1 else length + 1
        return torch.arange(length, device=self._few.device) // step


class _Operand:
    def __init__(self, x: Tensor, scale: Tensor | None, offsets: Tensor | None, axis: int) -> None:
        self._given = x
        self._wide = x.float() if x.element_size() == 1 else x
        self._spread = None if scale is None else _Spread(scale, x.shape, offsets, axis)
        self._factors = self._spread.of(scale) if self._spread and scale is not None else None

    def value(self) -> Tensor:
        return self._scaled(self._wide)

    def gradients(
        self, grad: Tensor, of_scale: bool, product: Product
    ) -> tuple[Tensor, Tensor | None]:
        """Of the operand and of its scales, from that of their product."""
        own = self._scaled(grad).sum_to_size(self._given.shape).to(self._given.dtype)
        if not (self._spread and of_scale):
            return own, None
        return own, self._spread.sums(grad * self._wide, product)

    def tangents(self, own: Tensor | None, of_scale: Tensor | None) -> list[Tensor]:
        terms = [] if own is None else [self._scaled(own.to(self._wide.dtype))]
        if self._spread and of_scale is not None:
            terms.append(self._wide * self._spread.of(of_scale))
        return terms

    def _scaled(self, x: Tensor) -> Tensor:
        return x if self._factors is None else x * self._factors


def _operands(saved: Any, offsets: Tensor | None) -> tuple[_Operand, _Operand]:
    a, b, _, scale_a, scale_b, _ = saved
    along_k = a.ndim == b.ndim
    return (
        _Operand(a, scale_a, offsets, -1 if along_k else -2),
        _Operand(b, scale_b, offsets, -2 if along_k else -1),
    )


def gradients(
    saved: Any, offsets: Tensor | None, wanted: tuple[bool, ...], grad: Tensor, product: Product
) -> tuple[Tensor | None, ...]:
    """In the order of the operator's arguments. Only rows are grouped if there is a bias."""
    a, b = _operands(saved, offsets)
    _, _, bias, _, _, output = saved
    wants_a, wants_b, _, wants_bias, _, wants_scale_a, wants_scale_b = wanted
    grad_a = grad_b = grad_bias = grad_scale_a = grad_scale_b = None
    if output is not None:
        grad = grad.masked_fill(output <= 0, 0)
    if wants_bias:
        grad_bias = _Spread(bias, grad.shape, offsets, -2).sums(grad, product)
    if wants_a or wants_scale_a:
        right = b.value().mT
        of_value = product(grad.to(right.dtype), right, right.dtype)
        grad_a, grad_scale_a = a.gradients(of_value, wants_scale_a, product)
    if wants_b or wants_scale_b:
        left = a.value().mT
        of_value = product(left, grad.to(left.dtype), left.dtype)
        grad_b, grad_scale_b = b.gradients(of_value, wants_scale_b, product)
    return grad_a, grad_b, None, grad_bias, None, grad_scale_a, grad_scale_b


def tangent_terms(
    saved: Any, offsets: Tensor | None, tangents: Any, shape: Any, product: Product
) -> list[Tensor]:
    """They add up to the tangent of the result, before its activation."""
    a, b = _operands(saved, offsets)
    of_a, of_b, _, of_bias, _, of_scale_a, of_scale_b = tangents
    pairs = [(x, b.value()) for x in a.tangents(of_a, of_scale_a)]
    pairs += [(a.value(), y) for y in b.tangents(of_b, of_scale_b)]
    terms = [product(x, y, torch.promote_types(x.dtype, torch.float32)) for x, y in pairs]
    if of_bias is not None:
        terms.append(_Spread(of_bias, shape, offsets, -2).of(of_bias))
    return terms
