"""Times exact nearest neighbours on a GPU, beside PyTorch and, if it is installed, FlashLib.

    PYTHONPATH=build/python python bench/search.py

All sides start and end with tensors on the GPU. PyTorch forms products in chunks of 2^31 entries
and takes their top k, so it neither normalises nor adds norms. The sides take turns, each call is
waited for, and a figure is the median of its rounds. Recall and error are against f64, on 64 rows.
"""

import argparse
import importlib
import importlib.util
import statistics
from typing import Any, NamedTuple

import torch
from python import Call, Row, seconds_per_call, show

import matmill


class Job(NamedTuple):
    top_k: int
    queries: int
    corpus: int
    length: int


JOBS = [
    Job(10, 1, 2_000_000, 768),
    Job(10, 100, 2_000_000, 768),
    Job(10, 10_000, 1_000_000, 128),
    Job(1000, 10_000, 1_000_000, 768),
    Job(1, 2_000_000, 4096, 128),
    Job(10, 1000, 10_000, 384),
]
MEASURES: dict[str, Any] = {
    "cosine": {"normalize": "cosine"},
    "euclidean": {"metric": "euclidean"},
    "product": {},
}
DATA = ("normal", "far", "embeddings", "clusters", "tight")


def vectors(data: str, count: int, length: int, dtype: Any) -> Any:
    x = torch.randn(count, length, device="cuda")
    if data == "far":
        x += 1e4 if dtype == torch.float32 else 10
    elif data != "normal":
        # Embeddings have a common direction, and a few that hold most of the spread.
        centres, radius = {"embeddings": (1000, 1), "clusters": (100, 0.2), "tight": (2, 1e-3)}[
            data
        ]
        same = torch.Generator("cuda").manual_seed(0)
        points = torch.randn(centres + 1, length, device="cuda", generator=same)
        x = x.mul_(radius).add_(points[torch.randint(centres, (count,), device="cuda")])
        if data == "embeddings":
            x = x.div_(torch.arange(1, length + 1, device="cuda").sqrt()).add_(0.2 * points[-1])
    return x.to(dtype)


def chunked_top_k(queries: Any, corpus: Any, k: int) -> list[Any]:
    chunks = (part @ corpus.T for part in queries.split(max(2**31 // len(corpus), 1)))
    return [scores.topk(k) if k > 1 else scores.max(1) for scores in chunks]


def flashlib(queries: Any, corpus: Any, k: int) -> Call:
    """For the nearest alone, its step of k-means is faster, though that gives no distances."""
    if k > 1:
        return lambda: importlib.import_module("flashlib").flash_knn(queries, corpus, k)
    k_means = importlib.import_module("flashlib.primitives.kmeans")
    return lambda: k_means.euclid_assign_triton(queries[None], corpus[None])


def quality(queries: Any, corpus: Any, measure: str, values: Any, indices: Any) -> Row:
    rows = torch.linspace(0, len(queries) - 1, 64, device="cuda").long().unique()
    x, y = queries[rows].double(), corpus.double()
    if measure == "euclidean":
        exact, values = -torch.cdist(x - y[0], y.sub_(y[0].clone())), -values
    elif measure == "cosine":
        exact = x @ y.T / x.norm(dim=1, keepdim=True) / y.norm(dim=1)
    else:
        exact = x @ y.T
    chosen = exact.gather(1, indices[rows])
    recall = (chosen >= exact.topk(values.shape[1]).values[:, -1:]).double().mean()
    return {"recall": float(recall), "error": float((values[rows] / chosen - 1).abs().max())}


def medians(calls: dict[str, Call], rounds: int) -> dict[str, float]:
    """A round of a brief call is many calls."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds + 1):
        for name, call in calls.items():
            some = [seconds_per_call(call, 1, "cuda")]
            while sum(some) < 0.02:
                some.append(seconds_per_call(call, 1, "cuda"))
            times[name].append(statistics.median(some))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def run(job: Job, type: str, data: str, arguments: argparse.Namespace) -> list[Row]:
    torch.manual_seed(1)
    dtype = getattr(torch, type)
    queries, corpus = (vectors(data, count, job.length, dtype) for count in job[1:3])

    def ours(measure: str) -> Call:
        return lambda: matmill.matmul(queries, corpus.T, top_k=job.top_k, **MEASURES[measure])

    calls = {measure: ours(measure) for measure in arguments.measures}
    calls["torch"] = lambda: chunked_top_k(queries, corpus, job.top_k)
    if type == "float16" and job.top_k <= 10 and importlib.util.find_spec("flashlib"):
        calls["flashlib"] = flashlib(queries, corpus, job.top_k)
    seconds = medians(calls, arguments.rounds)
    rows = []
    for measure in arguments.measures:
        row: Row = job._asdict() | {"type": type, "data": data, "measure": measure}
        row |= quality(queries, corpus, measure, *calls[measure]())
        row |= {"ms": 1e3 * seconds[measure], "ratio": seconds["torch"] / seconds[measure]}
        row |= {f"{name}_ms": 1e3 * seconds[name] for name in seconds.keys() - MEASURES.keys()}
        text = (
            "{top_k} of {queries} x {corpus} x {length}, {data} {type}, {measure}: {ms:.3g} ms "
            "(recall {recall:.4f}, error {error:.0e}), PyTorch {torch_ms:.3g}"
        )
        if measure == "euclidean" and "flashlib" in seconds:
            text += ", FlashLib {flashlib_ms:.3g}"
        show(row, text.format_map(row), arguments.json)
        rows.append(row)
    return rows


def small_gram(type: str, arguments: argparse.Namespace) -> None:
    x = torch.randn(512, 512, device="cuda").to(getattr(torch, type))
    seconds = medians({"ours": lambda: matmill.gram(x), "torch": lambda: x @ x.T}, arguments.rounds)
    row: Row = {"type": type, "us": 1e6 * seconds["ours"], "torch_us": 1e6 * seconds["torch"]}
    row["ratio"] = seconds["torch"] / seconds["ours"]
    text = "gram of 512 x 512, {type}: {us:.1f} us, x @ x.T {torch_us:.1f}"
    show(row, text.format_map(row), arguments.json)


def main() -> None:
    def job(text: str) -> Job:
        return Job(*map(int, text.split("x")))

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", nargs="+", type=job, default=JOBS, metavar="KxQxNxD")
    parser.add_argument("--types", nargs="+", default=["float16", "float32"])
    parser.add_argument("--data", nargs="+", choices=DATA, default=["normal"])
    parser.add_argument("--measures", nargs="+", choices=MEASURES, default=["cosine", "euclidean"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    arguments = parser.parse_args()
    ratios = [
        row["ratio"]
        for data in arguments.data
        for each in arguments.jobs
        for type in arguments.types
        for row in run(each, type, data, arguments)
    ]
    summary = {"ratio": statistics.geometric_mean(ratios), "worst": min(ratios)}
    show(summary, "at worst {worst:.2f}; as a geometric mean".format_map(summary), arguments.json)
    for type in arguments.types:
        small_gram(type, arguments)


if __name__ == "__main__":
    main()
