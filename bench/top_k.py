"""Times each embedding's nearest neighbours among the others, beside PyTorch in chunks of rows.

    PYTHONPATH=build/python python bench/top_k.py

The embeddings are unit vectors, already on the device, and both results stay there. The two sides
take turns, and each figure is the median of their rounds, after one to warm up. Recall and error
are against f64, on 256 rows.
"""

import argparse
from typing import Any

import torch
from python import compare

import matmill


def chunked_top_k(a: Any, k: int, chunk: int) -> tuple[Any, Any]:
    found = []
    for start in range(0, len(a), chunk):
        scores = a[start : start + chunk] @ a.T
        scores.diagonal(start).fill_(-torch.inf)
        found.append(scores.topk(k))
    values, indices = (torch.cat(parts) for parts in zip(*found, strict=True))
    return values, indices


def quality(a: Any, values: Any, indices: Any) -> str:
    rows = torch.linspace(0, len(a) - 1, 256, device=a.device).long()
    exact = a[rows].double() @ a.double().T
    exact.scatter_(1, rows[:, None], -torch.inf)
    chosen = exact.gather(1, indices[rows])
    recall = (chosen >= exact.topk(values.shape[1]).values[:, -1:]).double().mean()
    return f"recall {recall:.4f}, error {(values[rows] - chosen).abs().max():.1e}"


def run(dtype: Any, arguments: argparse.Namespace) -> None:
    torch.manual_seed(1)
    a = torch.randn(arguments.rows, arguments.cols, device=arguments.device)
    a = torch.nn.functional.normalize(a).to(dtype)

    def ours() -> Any:
        return matmill.gram(a, top_k=arguments.top_k, device="auto" if a.is_cuda else "cpu")

    def theirs() -> Any:
        return chunked_top_k(a, arguments.top_k, arguments.chunk)

    notes = [quality(a, *call()) for call in (ours, theirs)]
    first, second = compare(ours, theirs, arguments.rounds, 1, arguments.device)
    plan = matmill.gram(a, top_k=arguments.top_k, dry_run=True)
    print(
        f"{dtype}, top {arguments.top_k} of {arguments.rows} x {arguments.cols}: matmill "
        f"{first:.3f} s ({notes[0]}; {plan['kernel']} on blocks of {plan['block_rows']} x "
        f"{plan['block_cols']}), PyTorch {second:.3f} s ({notes[1]}), "
        f"{second / first:.2f} times as fast"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rows", type=int, default=262144)
    parser.add_argument("--cols", type=int, default=768)
    parser.add_argument("--top-k", type=int, default=10)
    parser.add_argument("--chunk", type=int, default=8192, help="rows of each PyTorch product")
    parser.add_argument("--types", nargs="+", default=["float16", "float32"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.types:
        run(getattr(torch, name), arguments)


if __name__ == "__main__":
    main()
