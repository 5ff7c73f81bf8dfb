"""Times matmill.matmul beside PyTorch: a large product of NumPy arrays, and small calls on tensors.

    PYTHONPATH=build/python python bench/python.py

The two sides take turns, and each figure is the median of their rounds, after one to warm up.
"""

import argparse
import functools
import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import matmill
import matmill.torch

Call = Callable[[], Any]
Row = dict[str, Any]


def seconds_per_call(call: Call, repeats: int, device: str) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        result = call()
    if device == "cuda":
        torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    del result  # Freeing a large result is not the product's time.
    return seconds / repeats


def compare(ours: Call, theirs: Call, rounds: int, repeats: int, device: str) -> Row:
    times = [
        [seconds_per_call(call, repeats, device) for call in (ours, theirs)]
        for _ in range(rounds + 1)
    ]
    first, second = (statistics.median(side) for side in zip(*times[1:], strict=True))
    return {"seconds": first, "torch_seconds": second, "ratio": second / first}


def show(row: Row, text: str, as_json: bool) -> None:
    line = json.dumps(row) if as_json else f"{text}, {row['ratio']:.2f} times as fast"
    print(line, flush=True)


def error(result: Any, expected: Any) -> float:
    return float(np.linalg.norm(result - expected) / np.linalg.norm(expected))


def large_arrays(size: int, device: str, as_json: bool) -> None:
    a, b = (np.asarray(matmill.open(f"normal:{size}x{size}:{seed}")) for seed in (1, 2))
    rows = np.linspace(0, size - 1, 8, dtype=int)
    expected = a[rows].astype(np.float64) @ b.astype(np.float64)

    def ours() -> Any:
        return matmill.matmul(a, b, device="cpu" if device == "cpu" else "auto")

    def theirs() -> Any:
        return (torch.from_numpy(a).to(device) @ torch.from_numpy(b).to(device)).cpu().numpy()

    row: Row = {"job": "arrays", "type": "float32", "size": size}
    row["error"], row["torch_error"] = (error(call()[rows], expected) for call in (ours, theirs))
    row |= compare(ours, theirs, 3, 1, device)
    text = (
        f"f32 ndarrays of {size}: matmill {row['seconds']:.3f} s (error {row['error']:.1e}), "
        f"PyTorch there and back {row['torch_seconds']:.3f} s (error {row['torch_error']:.1e})"
    )
    show(row, text, as_json)


def small_tensors(size: int, name: str, device: str, seconds: float, as_json: bool) -> None:
    a, b, c = (torch.randn(size, size, dtype=getattr(torch, name), device=device) for _ in range(3))
    expected = (a.double() @ b.double()).cpu().numpy()
    pairs: dict[str, tuple[Call, Call]] = {
        "": (lambda: matmill.matmul(a, b), lambda: torch.mm(a, b)),
        " with out=": (lambda: matmill.matmul(a, b, out=c), lambda: torch.mm(a, b, out=c)),
    }
    for form, (ours, theirs) in pairs.items():
        row: Row = {"job": "tensors", "type": name, "size": size, "out": bool(form)}
        row["error"], row["torch_error"] = (
            error(call().double().cpu().numpy(), expected) for call in (ours, theirs)
        )
        repeats = max(round(seconds / seconds_per_call(theirs, 100, device)), 1)
        row |= compare(ours, theirs, 5, repeats, device)
        text = (
            f"{name} of {size}{form}: "
            f"matmill {1e6 * row['seconds']:.2f} us (error {row['error']:.1e}), "
            f"torch.mm {1e6 * row['torch_seconds']:.2f} us (error {row['torch_error']:.1e})"
        )
        show(row, text, as_json)


def small_linear(size: int, name: str, device: str, seconds: float, as_json: bool) -> None:
    x, weight, bias = (
        torch.randn(shape, dtype=getattr(torch, name), device=device, requires_grad=True)
        for shape in ((size, size), (size, size), (size,))
    )
    ours, theirs = (
        functools.partial(linear, x, weight, bias)
        for linear in (matmill.torch.linear, torch.nn.functional.linear)
    )
    for gradients in True, False:
        with torch.set_grad_enabled(gradients):
            row: Row = {"job": "linear", "type": name, "size": size, "gradients": gradients}
            repeats = max(round(seconds / seconds_per_call(theirs, 100, device)), 1)
            row |= compare(ours, theirs, 5, repeats, device)
        text = (
            f"{name} linear of {size}{', with gradients on' if gradients else ''}: "
            f"matmill {1e6 * row['seconds']:.2f} us, PyTorch {1e6 * row['torch_seconds']:.2f} us"
        )
        show(row, text, as_json)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--size", type=int, default=16384, help="of the large arrays; 0 for none")
    parser.add_argument("--small", type=int, nargs="*", default=[16, 128], help="tensors' sizes")
    parser.add_argument("--seconds", type=float, default=0.05, help="of a round of small calls")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()
    for size in arguments.small:
        for name in ("float32", "bfloat16"):
            for job in small_tensors, small_linear:
                job(size, name, arguments.device, arguments.seconds, arguments.json)
    if arguments.size:
        large_arrays(arguments.size, arguments.device, arguments.json)


if __name__ == "__main__":
    main()
