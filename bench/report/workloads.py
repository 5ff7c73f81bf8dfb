"""The tables about matrices as programs make them, which are timed beside PyTorch."""

from .products import mean_ratio, worst_first
from .results import Results, Row
from .wording import names, ratio, table

DTYPES = {"f32": "float32", "f64": "float64"}


def mean_and_worst(rows: list[Row]) -> list[str]:
    return [mean_ratio(rows), ratio(worst_first(rows)[0]["ratio"])]


def summary(results: Results) -> str:
    lines = []
    for section, what in (("workloads", "workloads"), ("other-pairs", "other pairs")):
        for element, dtype in DTYPES.items():
            rows = results.rows(section, type=dtype)
            worst = names([worst_first(rows)[0]["data"]])
            lines.append([f"{len(rows)} {what} in {element}", worst, *mean_and_worst(rows)])
    shapes = results.rows("f32-shapes")
    what = f"{len(shapes)} skinny, deep and batched shapes in f32"
    lines.append([what, worst_first(shapes)[0]["data"], *mean_and_worst(shapes)])
    step = results.row("training", products="all")
    return (
        f"{table(['products', 'the slowest'], ['geometric mean', 'worst'], lines)}\n\n"
        f"The {step['count']} f32 products of a training step of GPT-2 small have a ratio of "
        f"{ratio(step['ratio'])} in all. The worst has {ratio(step['worst_ratio'])}."
    )


def each_pair(results: Results) -> str:
    lines = []
    for section in ("workloads", "other-pairs"):
        for name in dict.fromkeys(row["data"] for row in results.rows(section)):
            rows = [results.row(section, data=name, type=dtype) for dtype in DTYPES.values()]
            lines.append([names([name]), *(ratio(row["ratio"]) for row in rows)])
    lines += [[row["data"], ratio(row["ratio"]), ""] for row in results.rows("f32-shapes")]
    return table(["pair or shape"], list(DTYPES), lines)
