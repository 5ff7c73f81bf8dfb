"""The README's figures: real programs and realistic data first, each with its worst case."""

from .jobs import PROGRAMS
from .products import LONG, TYPES, large_square, long_products
from .results import Results
from .wording import digits, duration, ratio, shape, span, table
from .workloads import DTYPES, mean_and_worst


def unchanged_example(results: Results) -> str:
    row = results.row("unchanged", job="gpt2")
    return (
        f"On an {results['unchanged'].setting['gpu']}, that takes an f32 training step of GPT-2 "
        f"small from {duration(row['plain_seconds'])} to {duration(row['seconds'])}."
    )


def programs(results: Results) -> list[list[str]]:
    if "unchanged" not in results:
        return []
    gpu = results["unchanged"].setting["gpu"]
    where = "" if gpu == results["suite"].setting["gpu"] else f", on an {gpu}"
    rows = results.rows("unchanged")
    what = f"{len(rows)} [unchanged programs](docs/performance/programs.md){where}"
    lines = [[what, *mean_and_worst(rows)]]
    for job in "gpt2", "bert":
        gain = ratio(results.row("unchanged", job=job)["ratio"])
        lines.append([f"among them {PROGRAMS[job]}, f32", gain, ""])
    return lines


def realistic_data(results: Results) -> list[list[str]]:
    sections = [name for name in ("workloads", "other-pairs") if name in results]
    lines = []
    for element, dtype in DTYPES.items():
        if rows := [row for name in sections for row in results.rows(name, type=dtype)]:
            what = f"{len(rows)} kinds of [realistic data](docs/performance/workloads.md)"
            lines.append([f"{element}, large products of {what}", *mean_and_worst(rows)])
    return lines


def shapes(results: Results) -> list[list[str]]:
    suite = results.rows("suite")
    what = f"[{len(suite)} shapes](docs/performance/products.md#the-suite) of all types"
    lines = [[what, *mean_and_worst(suite)]]
    for element in TYPES if "random" in results else ():
        if rows := long_products(results.rows("random", type=element)):
            what = f"{len(rows)} random shapes that take cuBLAS {1e6 * LONG:g} us or more"
            lines.append([f"{element}, {what}", *mean_and_worst(rows)])
    return lines


def peaks(results: Results) -> str:
    lines = []
    for element in ("f32", "tf32", "f64"):
        row = large_square(results, element)
        error = f"{row['error'] / row['cublas_error']:.2f}"
        lines.append(
            [f"{element}, {shape(row)}", digits(row["tflops"]), ratio(row["ratio"]), error]
        )
    squares = results.rows("suite", group="square")
    halves = [row for row in squares if row["type"] in ("f16", "bf16") and row["m"] >= 4096]
    rates, ratios = span(halves, "tflops", digits), span(halves, "ratio", ratio)
    lines.append(["f16 and bf16, squares from 4096 up", rates, ratios, ""])
    figures = ["TFLOP/s", "speed over cuBLAS", "error over cuBLAS's"]
    return table(["on normal random data"], figures, lines)


def headline(results: Results) -> str:
    lines = [*programs(results), *realistic_data(results), *shapes(results)]
    what = "speed over cuBLAS, or over NumPy's own BLAS"
    parts = [table([what], ["geometric mean", "worst"], lines), peaks(results)]
    if "multiply" in results:
        row = results.row("multiply", flags="")
        parts.append(
            f"An f32 product of {shape(row)}, with generated operands, takes "
            f"{duration(row['process_seconds'])} in 3 GB of GPU memory."
        )
    return "\n\n".join(parts)
