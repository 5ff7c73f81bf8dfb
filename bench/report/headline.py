"""The README's table."""

from .jobs import PROGRAMS
from .products import large_square, losses, mean_ratio, worst_first
from .results import Results, Row
from .wording import digits, duration, ratio, shape, span, table
from .workloads import DTYPES, mean_and_worst


def spread(rows: list[Row]) -> str:
    worst = ratio(worst_first(rows)[0]["ratio"])
    return (
        f"{mean_ratio(rows)} times as a geometric mean; {len(losses(rows))} are slower, "
        f"the worst at {worst}"
    )


def headline(results: Results) -> str:
    lines = []
    for element in ("f32", "tf32", "f64"):
        row = large_square(results, element)
        error = f"{row['error'] / row['cublas_error']:.2f}"
        against = f"{ratio(row['ratio'])} times the rate, with {error} times the error"
        lines.append([f"{element}, {shape(row)}", f"{digits(row['tflops'])} TFLOP/s", against])
        if element in DTYPES and "workloads" in results:
            rows = results.rows("workloads", type=DTYPES[element])
            what = f"{element}, {len(rows)} [workloads](docs/workloads.md) of that size"
            against = "{} times PyTorch's call as a geometric mean; the worst at {}"
            lines.append([what, "", against.format(*mean_and_worst(rows))])
    squares = results.rows("suite", group="square")
    halves = [row for row in squares if row["type"] in ("f16", "bf16") and row["m"] >= 4096]
    rates, ratios = span(halves, "tflops", digits), span(halves, "ratio", ratio)
    lines.append(["f16 and bf16, squares from 4096 up", f"{rates} TFLOP/s", f"{ratios} times"])
    suite = results.rows("suite")
    lines.append([f"the suite's {len(suite)} products, of all types", "", spread(suite)])
    if "random" in results:
        drawn = results.rows("random")
        lines.append([f"{drawn[0]['type']}, {len(drawn)} random shapes", "", spread(drawn)])
    if "unchanged" in results:
        for job in "gpt2", "bert":
            row = results.row("unchanged", job=job)
            what = f"{PROGRAMS[job]}, f32, [unchanged](docs/how-to/cublas.md)"
            if (gpu := results["unchanged"].setting["gpu"]) != results["suite"].setting["gpu"]:
                what += f", on an {gpu}"
            lines.append([what, duration(row["seconds"]), f"{ratio(row['ratio'])} times as fast"])
    if "multiply" in results:
        row = results.row("multiply", flags="")
        job = f"f32, {shape(row)}, generated, in 3 GB"
        lines.append([job, duration(row["process_seconds"]), ""])
    return table(["job", "matmill", "against cuBLAS's best in the same run"], [], lines)
