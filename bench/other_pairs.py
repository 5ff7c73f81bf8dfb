"""Pairs of the workloads' sort that are not among them, to show if their figures carry over."""

import math
from collections.abc import Callable
from typing import Any

import torch

Pair = tuple[Any, Any]


def other_pairs(side: int, device: str) -> dict[str, Callable[[], Pair]]:
    """Each function makes its square pair in f64."""
    torch.manual_seed(1)

    def uniform(*shape: int) -> Any:
        return torch.rand(shape or (side, side), device=device, dtype=torch.float64)

    def normal() -> Any:
        return torch.randn(side, side, device=device, dtype=torch.float64)

    def squared(x: Any) -> Pair:
        return x, x.T

    def in_units(decades: int) -> Pair:
        units = 10 ** (decades * uniform(side))
        return normal() * units, normal() / units[:, None]

    def with_odd_rows(value: float) -> Any:
        """One row in a hundred has the value in its first column."""
        x = normal()
        x[uniform(side) < 0.01, 0] = value
        return x

    index = torch.arange(side, device=device, dtype=torch.float64)
    lag = index[:, None] - index
    return {
        "autoregressive": lambda: (0.95 ** lag.abs(), normal()),
        "autoregressive-squared": lambda: squared(0.99 ** lag.abs()),
        "sharp-softmax": lambda: ((16 * normal()).softmax(1), normal()),
        "causal-softmax": lambda: (normal().masked_fill(lag < 0, -math.inf).softmax(1), normal()),
        "softmax-transposed": lambda: ((4 * normal()).softmax(1).T, normal()),
        "relu-times-cauchy": lambda: (normal().relu(), normal() / normal()),
        "units-over-6-decades": lambda: in_units(6),
        "units-over-12-decades": lambda: in_units(12),
        "lu-factors": lambda: (normal().tril(), normal().triu()),
        "hilbert": lambda: (1 / (index[:, None] + index + 1), normal()),
        "vandermonde": lambda: ((2 * uniform(side, 1) - 1) ** (index % 64), normal()),
        "permuted-columns": lambda: (normal(), (lag == 0)[torch.randperm(side)]),
        "rows-with-inf": lambda: (with_odd_rows(math.inf), normal()),
        "rows-with-fill-values": lambda: (with_odd_rows(1e20), normal() * (index > 0)[:, None]),
        "sparse-squared": lambda: squared(normal() * (uniform() < 0.01)),
        "block-diagonal": lambda: (normal() * (index[:, None] // 64 == index // 64), normal()),
        "second-differences": lambda: (2.0 * (lag == 0) - 1.0 * (lag.abs() == 1), normal()),
        "power-law-counts": lambda: squared((uniform() ** -0.8 / (1 + index) ** 0.5).floor()),
        "dropout": lambda: (normal() * (uniform() < 0.1) / 0.1, normal() / math.sqrt(side)),
        "dirichlet": lambda: ((uniform().log() * 100).softmax(1), uniform()),
    }
