"""The tables and sentences about single products, from the rows of `matmill bench`."""

from itertools import groupby
from statistics import geometric_mean, median

from .results import Results, Row
from .wording import digits, duration, names, percent, ratio, shape, span, table

TYPES = ("f64", "f32", "tf32", "f16", "bf16", "e4m3", "i8", "c64", "c128")
NEAR = 0.9  # The least ratio that counts as close to cuBLAS.
LONG = 20e-6  # In seconds. The ratios of shorter products mostly compare the launches.
LARGE = 8192  # The side at which precisions are compared.


def worst_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row["ratio"])


def losses(rows: list[Row]) -> list[Row]:
    return worst_first([row for row in rows if row["ratio"] < 1])


def long_products(rows: list[Row]) -> list[Row]:
    """By cuBLAS's time, so that matmill's speed does not decide which rows count."""
    return [row for row in rows if row["seconds"] * row["ratio"] >= LONG]


def mean_ratio(rows: list[Row]) -> str:
    return ratio(geometric_mean(row["ratio"] for row in rows))


def averages(rows: list[Row]) -> str:
    middle = ratio(median(row["ratio"] for row in rows))
    return f"the ratio has a geometric mean of {mean_ratio(rows)} and a median of {middle}"


def large_square(results: Results, element: str) -> Row:
    return results.row("suite", group="square", type=element, op="NN", m=LARGE)


def listing(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        what = [row["group"], row["type"], shape(row), row["op"], names([row["kernel"]])]
        return [*what, digits(row["tflops"]), digits(row["cublas_tflops"]), ratio(row["ratio"])]

    texts = ["group", "type", "m x n x k", "op", "kernel"]
    return table(texts, ["TFLOP/s", "cuBLAS", "ratio"], map(cells, rows))


def suite(results: Results) -> str:
    rows = results.rows("suite")
    worst = worst_first(rows)[0]
    summary = (
        f"Over all {len(rows)} rows, {averages(rows)}.\n"
        f"It is under 1.0 in {len(losses(rows))} of them. The worst is {ratio(worst['ratio'])}, "
        f"for {worst['type']} {worst['op']} at {shape(worst)}."
    )
    lines = []
    for element in dict.fromkeys([*TYPES, *(row["type"] for row in rows)]):
        if own := worst_first(results.rows("suite", type=element)):
            ends = [ratio(own[end]["ratio"]) for end in (0, -1)]
            lines.append([element, len(own), len(losses(own)), mean_ratio(own), *ends])
    figures = ["rows", "under 1.0", "geometric mean", "worst", "best"]
    return f"{summary}\n\n{table(['type'], figures, lines)}"


def suite_losses(results: Results) -> str:
    lost = losses(results.rows("suite"))
    return listing(lost) if lost else "No row is under 1.0."


def suite_wins(results: Results) -> str:
    return listing([row for row in results.rows("suite") if row["ratio"] >= 1])


def random_shapes(results: Results) -> str:
    lines = []
    worst = []
    for element in TYPES:
        if rows := worst_first(long_products(results.rows("random", type=element))):
            near = percent(sum(row["ratio"] >= NEAR for row in rows) / len(rows))
            middle = ratio(median(row["ratio"] for row in rows))
            lines.append([element, len(rows), mean_ratio(rows), middle, near])
            worst += rows[:3]
    figures = ["shapes", "geometric mean", "median", f"at {ratio(NEAR)} or more"]
    return f"{table(['type'], figures, lines)}\n\nThe worst of each type:\n\n{listing(worst)}"


def strict(results: Results) -> str:
    return "\n".join(
        f"With `--precision strict`, {row['type']} does {digits(row['tflops'])} TFLOP/s, "
        f"a ratio of {ratio(row['ratio'])}."
        for row in results.rows("errors")
    )


def data_families(results: Results) -> str:
    """Those whose ratios round to the same whole number share a line."""
    groups = groupby(reversed(worst_first(results.rows("data"))), lambda row: round(row["ratio"]))
    lines = [
        [names(row["data"] for row in rows), span(rows, "ratio", ratio)]
        for rows in (list(group) for _, group in groups)
    ]
    return table(["families"], ["ratio"], lines)


def host_time(results: Results) -> str:
    lines = [
        [row["type"], shape(row), *map(duration, (row["host_seconds"], row["cublas_host_seconds"]))]
        for row in results.rows("host-time")
    ]
    return table(["type", "m x n x k"], ["matmill", "`cublasLtMatmul`"], lines)
