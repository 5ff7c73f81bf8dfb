"""Times each embedding's nearest neighbours among the others, beside PyTorch in chunks of rows.

    PYTHONPATH=build/python python bench/top_k.py

The embeddings are unit vectors, already on the device, and both results stay there. The two sides
take turns, and each figure is the median of their rounds, after one to warm up. Recall and error
are against f64, on 256 rows.
"""

import argparse
from typing import Any

import torch
from python import Row, compare, show

import matmill


def chunked_top_k(a: Any, k: int, chunk: int) -> tuple[Any, Any]:
    found = []
    for start in range(0, len(a), chunk):
        scores = a[start : start + chunk] @ a.T
        scores.diagonal(start).fill_(-torch.inf)
        found.append(scores.topk(k))
    values, indices = (torch.cat(parts) for parts in zip(*found, strict=True))
    return values, indices


def quality(a: Any, values: Any, indices: Any) -> tuple[float, float]:
    """The recall, and the worst error."""
    rows = torch.linspace(0, len(a) - 1, 256, device=a.device).long()
    exact = a[rows].double() @ a.double().T
    exact.scatter_(1, rows[:, None], -torch.inf)
    chosen = exact.gather(1, indices[rows])
    recall = (chosen >= exact.topk(values.shape[1]).values[:, -1:]).double().mean()
    return float(recall), float((values[rows] - chosen).abs().max())


def run(name: str, arguments: argparse.Namespace) -> None:
    torch.manual_seed(1)
    a = torch.randn(arguments.rows, arguments.cols, device=arguments.device)
    a = torch.nn.functional.normalize(a).to(getattr(torch, name))

    def ours() -> Any:
        return matmill.gram(a, top_k=arguments.top_k, device="auto" if a.is_cuda else "cpu")

    def theirs() -> Any:
        return chunked_top_k(a, arguments.top_k, arguments.chunk)

    row: Row = {"type": name}
    row |= {key: getattr(arguments, key) for key in ("rows", "cols", "top_k", "chunk")}
    row["recall"], row["error"] = quality(a, *ours())
    row["torch_recall"], row["torch_error"] = quality(a, *theirs())
    row |= compare(ours, theirs, arguments.rounds, 1, arguments.device)
    plan = matmill.gram(a, top_k=arguments.top_k, dry_run=True)
    row |= {key: plan[key] for key in ("kernel", "block_rows", "block_cols")}
    text = (
        "{type}, top {top_k} of {rows} x {cols}: matmill {seconds:.3f} s (recall {recall:.4f}, "
        "error {error:.1e}; {kernel} on blocks of {block_rows} x {block_cols}), PyTorch "
        "{torch_seconds:.3f} s (recall {torch_recall:.4f}, error {torch_error:.1e})"
    )
    show(row, text.format_map(row), arguments.json)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rows", type=int, default=262144)
    parser.add_argument("--cols", type=int, default=768)
    parser.add_argument("--top-k", type=int, default=10)
    parser.add_argument("--chunk", type=int, default=8192, help="rows of each PyTorch product")
    parser.add_argument("--types", nargs="+", default=["float16", "float32"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()
    for name in arguments.types:
        run(name, arguments)


if __name__ == "__main__":
    main()
