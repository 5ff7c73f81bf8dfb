"""Times grouped, block-scaled and batch-invariant products on a GPU, beside others'.

    PYTHONPATH=build/python python bench/models.py [KIND...]

The kinds named for DeepGEMM need that library, and are beside it; the rest are beside PyTorch.
Each side is a CUDA graph of calls that lasts about 10 ms, so the host takes no part. The two take
turns, and a figure is the median of its rounds. An error is that of up to 16 rows, against f64.
"""

import argparse
import functools
import importlib
import importlib.util
import itertools
import statistics
from typing import Any, NamedTuple

import torch
from python import Call, Row, compare, error, seconds_per_call, show

import matmill.torch

# Groups x tokens x n x k.
GROUPED = ["8x32768x14336x4096", "128x65536x1536x2048", "128x65536x2048x768", "64x512x2048x4096"]
BLOCKS = ["4096x7168x16384", "4096x4096x7168", "4096x24576x1536", "128x7168x16384"]
INVARIANT = [
    f"{m}x{rest}"
    for rest in ("4096x4096", "14336x4096", "4096x14336")
    for m in (1, 16, 128, 1024, 8192)
]


class Pair(NamedTuple):
    flops: float
    ours: Call
    theirs: Call
    expected: Any  # The first rows of the result's last matrix.


def normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def group_sizes(groups: int, tokens: int) -> Any:
    """Each token picks a group with weight 0.05 + uniform^2."""
    picks = torch.multinomial(0.05 + torch.rand(groups) ** 2, tokens, replacement=True)
    return picks.bincount(minlength=groups).cuda()


def first_group(sizes: Any) -> tuple[int, int]:
    """The first that has rows, and how many of them to check."""
    group = int(sizes.nonzero()[0])
    return group, min(int(sizes[group]), 16)


def grouped(groups: int, m: int, n: int, k: int) -> Pair:
    sizes = group_sizes(groups, m)
    x, weights, ends = normal(m, k), normal(groups, n, k), sizes.cumsum(0).int()
    group, rows = first_group(sizes)
    return Pair(
        2 * m * n * k,
        lambda: matmill.torch.matmul(x, weights.mT, offsets=ends),
        lambda: torch._grouped_mm(x, weights.mT, ends),
        x[:rows].double() @ weights[group].double().T,
    )


def gradients(groups: int, m: int, n: int, k: int) -> Pair:
    """Of the weights. PyTorch needs groups of whole units of 16 bytes."""
    ends = 8 * group_sizes(groups, m // 8).cumsum(0).int()
    x, grad, start = normal(m, k), normal(m, n), int(ends[-2])
    return Pair(
        2 * m * n * k,
        lambda: matmill.torch.matmul(grad.T, x, offsets=ends),
        lambda: torch._grouped_mm(grad.T, x, ends),
        grad[start:, :16].T.double() @ x[start:].double(),
    )


class Quantised(NamedTuple):
    values: Any
    scales: Any

    def exact(self) -> Any:
        spread = self.scales.repeat_interleave(len(self.values) // len(self.scales), 0)
        return self.values.double() * spread.repeat_interleave(128, 1)

    def part(self, index: Any) -> "Quantised":
        return Quantised(self.values[index], self.scales[index])


def fp8_rows(m: int, k: int) -> Quantised:
    """The peers want these scales by columns."""
    return Quantised(normal(m, k).to(torch.float8_e4m3fn), torch.rand(k // 128, m, device="cuda").T)


def fp8_weights(*shape: int) -> Quantised:
    scales = torch.rand(*shape[:-2], shape[-2] // 128, shape[-1] // 128, device="cuda")
    return Quantised(normal(*shape).to(torch.float8_e4m3fn), scales)


def scaled(x: Quantised, w: Quantised, ends: Any = None) -> Call:
    return lambda: matmill.torch.linear(
        x.values, w.values, scale_a=x.scales, scale_b=w.scales, offsets=ends
    )


def deep_gemm(name: str, x: Quantised, w: Quantised, *more: Any) -> Call:
    function = getattr(importlib.import_module("deep_gemm"), name)
    out = normal(len(x.values), w.values.shape[-2])

    def call() -> Any:
        function(tuple(x), tuple(w), out, *more, compiled_dims="nk")
        return out

    return call


def blocks(m: int, n: int, k: int, of_deep_gemm: bool = False) -> Pair:
    x, w = fp8_rows(m, k), fp8_weights(n, k)

    def cublas_lt() -> Any:
        return torch._scaled_mm(
            x.values, w.values.T, x.scales, w.scales.T, out_dtype=torch.bfloat16
        )

    theirs = deep_gemm("fp8_gemm_nt", x, w) if of_deep_gemm else cublas_lt
    return Pair(2 * m * n * k, scaled(x, w), theirs, x.part(slice(16)).exact() @ w.exact().T)


def grouped_blocks(groups: int, m: int, n: int, k: int) -> Pair:
    """DeepGEMM needs each group padded to 128 rows, which is not timed."""
    sizes = group_sizes(groups, m)
    x, w, ends = fp8_rows(m, k), fp8_weights(groups, n, k), sizes.cumsum(0).int()
    room = (sizes + 127) // 128 * 128
    owners = torch.repeat_interleave(sizes)
    places = torch.arange(m, device="cuda") + ((room - sizes).cumsum(0) - (room - sizes))[owners]
    padded = fp8_rows(int(room.sum()), k)
    padded.values.view(torch.uint8).zero_()[places] = x.values.view(torch.uint8)
    padded.scales[places] = x.scales
    layout = torch.full((len(padded.values),), -1, device="cuda", dtype=torch.int32)
    layout[places] = owners.int()
    group, rows = first_group(sizes)
    return Pair(
        2 * m * n * k,
        scaled(x, w, ends),
        deep_gemm("m_grouped_fp8_gemm_nt_contiguous", padded, w, layout),
        x.part(slice(rows)).exact() @ w.part(group).exact().T,
    )


def invariant(m: int, n: int, k: int) -> Pair:
    """The weights take turns, so that none stays in the L2 cache."""
    x, weights = normal(m, k), [normal(n, k)]
    weights += [weights[0].clone() for _ in range(100_000_000 // (2 * n * k))]
    turns = itertools.cycle(weights)
    return Pair(
        2 * m * n * k,
        lambda: matmill.torch.linear(x, next(turns), batch_invariant=True),
        lambda: torch.nn.functional.linear(x, next(turns)),
        x[:16].double() @ weights[0].double().T,
    )


KINDS: dict[str, tuple[Any, list[str]]] = {
    "grouped": (grouped, GROUPED),
    "gradients": (gradients, GROUPED),
    "blocks": (blocks, BLOCKS),
    "invariant": (invariant, INVARIANT),
}
if importlib.util.find_spec("deep_gemm"):
    KINDS["deepgemm"] = (functools.partial(blocks, of_deep_gemm=True), BLOCKS)
    KINDS["deepgemm-grouped"] = (grouped_blocks, GROUPED)


def captured(call: Call, repeats: int) -> Call:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(repeats):
            call()
    replay: Call = graph.replay
    return replay


def measure(pair: Pair, kind: str, shape: str, arguments: argparse.Namespace) -> float:
    row: Row = {"kind": kind, "shape": shape}
    for key, call in ("error", pair.ours), ("torch_error", pair.theirs):
        result = call()
        rows = result.view(-1, *result.shape[-2:])[-1, : len(pair.expected)]
        row[key] = error(rows.double().cpu().numpy(), pair.expected.cpu().numpy())
    repeats = min(max(round(0.01 / seconds_per_call(pair.theirs, 3, "cuda")), 1), 200)
    graphs = (captured(call, repeats) for call in (pair.ours, pair.theirs))
    row |= compare(next(graphs), next(graphs), arguments.rounds, 1, "cuda")
    row["tflops"], row["torch_tflops"] = (
        pair.flops * repeats / row[key] / 1e12 for key in ("seconds", "torch_seconds")
    )
    text = (
        "{kind} {shape}: {tflops:.4g} TFLOP/s (error {error:.1e}), "
        "theirs {torch_tflops:.4g} ({torch_error:.1e})"
    )
    show(row, text.format_map(row), arguments.json)
    return float(row["ratio"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", help=f"some of {', '.join(KINDS)}; by default all")
    parser.add_argument("--shapes", nargs="+", help="as MxNxK, or with groups GxMxNxK")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    for kind in arguments.kinds or KINDS:
        make, shapes = KINDS[kind]
        ratios = []
        for shape in arguments.shapes or shapes:
            torch.manual_seed(1)
            ratios.append(measure(make(*map(int, shape.split("x"))), kind, shape, arguments))
        if not arguments.json:
            mean = statistics.geometric_mean(ratios)
            print(f"{kind}: geometric mean {mean:.2f}, worst {min(ratios):.2f}", flush=True)


if __name__ == "__main__":
    main()
