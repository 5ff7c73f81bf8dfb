"""Stands in for each program that `measure` runs, with made-up figures.

    stand_in.py PROGRAM ARGUMENT...

A command that holds $FAIL fails, and one that holds $STOP stops its caller.
"""

import argparse
import csv
import json
import os
import random
import signal
import sys

PEAKS = {"f16": 700, "bf16": 700, "tf32": 350, "e4m3": 1200, "i8": 1300}
GAINS = {"f32": 4, "c64": 4, "tf32": 1.4, "f64": 1.4, "c128": 2.8}
ERRORS = {"f32": 2.5e-7, "tf32": 3e-4, "f64": 1.4e-15, "c128": 1.4e-15}


def shapes(options):
    if options.suite:
        with open(options.suite) as file:
            return list(csv.DictReader(file))
    if options.random:
        draw = random.Random(1)
        return [
            {"group": ("aligned", "drawn")[i % 2], "type": options.type}
            | {side: round(50000 ** draw.random()) for side in "mnk"}
            for i in range(options.random // (3 if options.at_least else 1))
        ]
    return [
        dict(zip("mnk", options.sizes, strict=True), type=name) for name in options.type.split(",")
    ]


def timed(shape, options, data, kernel, share):
    m, n, k = (int(shape[side]) for side in "mnk")
    name, strict = shape["type"], options.precision == "strict"
    large = m * n * k / (m * n * k + 1e9)
    theirs = PEAKS.get(name, 50) * large
    gain = 1 if strict else GAINS.get(name, 1) ** large
    ratio = gain * share * random.Random(f"{m} {n} {k} {name} {data}").uniform(0.85, 1.25)
    error = ERRORS.get(name, 2e-3)
    row = {"group": shape.get("group", ""), "type": name, "op": shape.get("op", "NN")}
    row |= {"m": m, "n": n, "k": k, "batch": int(shape.get("batch", 1))}
    row |= {"data": data, "kernel": kernel, "ratio": ratio}
    row |= {"error": error * (3 if strict else 1), "cublas_error": 3 * error}
    if options.host_time:
        return row | {"host_seconds": 5e-6, "cublas_host_seconds": 5e-6 * ratio}
    rate = theirs * ratio
    return row | {"seconds": 2e-12 * m * n * k / rate, "tflops": rate, "cublas_tflops": theirs}


def bench(words):
    parser = argparse.ArgumentParser()
    parser.add_argument("sizes", nargs="*")
    for flag in ("--suite", "--seed", "--rounds", "--precision", "--data"):
        parser.add_argument(flag)
    for flag in ("--json", "--host-time"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--random", type=int)
    parser.add_argument("--at-least")
    parser.add_argument("--type", default="f32")
    parser.add_argument("--kernel", default="chosen")
    options = parser.parse_args(words)
    kernels = options.kernel.split(",")
    return [
        timed(shape, options, data, kernel, 2.5 ** (rung - len(kernels)))
        for shape in shapes(options)
        for data in (["normal", "halves", "sparse"] if options.data else ["normal"])
        for rung, kernel in enumerate(kernels, 1)
    ]


def job(word):
    name, _, size = word.partition(":")
    row = {"job": name, "seconds": 2.0} | dict.fromkeys("mnk", int(size or 65536))
    if name.startswith("gram"):
        return row | {"type": name[5:] or "f32", "cublas_seconds": 3.0, "ratio": 1.5}
    row |= {
        "tflops": 99.0,
        "seen_gpu_bytes": 2_500_000_000,
        "seen_resident_bytes": 10**8,
        "host_bytes_peak": 10**8,
    }
    disk = {"disk_read_rate": 2e9, "disk_write_rate": 1e9, "ratio": 1.25, "share": 0.9}
    return row | disk | {"block": 8192}


def script(path):
    pair = {"type": "float32", "seconds": 0.25, "torch_seconds": 0.5, "ratio": 2.0}
    return {
        "bench/top_k.py": [pair | {"rows": 1000, "cols": 64, "top_k": 10, "chunk": 100}],
        "bench/workloads.py": [
            pair | {"data": data, "type": dtype}
            for data in ("normal", "softmax")
            for dtype in ("float32", "float64")
        ],
        "bench/training.py": [pair | {"products": "all", "count": 147, "worst_ratio": 1.5}],
        "bench/python.py": [
            *(pair | {"job": "tensors", "size": size} for size in (16, 128)),
            pair | {"job": "arrays", "size": 1000},
        ],
        "bench/drop_in/run.py": [
            {"routine": "sgemm_", "size": 64, "library": "matmill"}
            | {"seconds": 1e-6, "openblas_seconds": 1e-6},
            *(
                {"routine": "sgemm_", "size": 1000, "library": library, "seconds": seconds}
                for library, seconds in {"matmill": 1, "NVBLAS, a": 4, "NVBLAS, b": 3}.items()
            ),
        ],
        "bench/drop_in/unchanged.py": [
            {"job": job, "seconds": 1, "plain_seconds": 2, "ratio": 2, "difference": 1e-7}
            for job in ("gpt2", "bert", "cupy")
        ],
        "bench/sharing.py": [
            {"set_up": name, "size": 1000, "seconds": 1 / speed, "speed": speed}
            for name, speed in {"alone": 1, "two listed devices": 1, "two ranks": 0.8}.items()
        ],
    }[path]


def output(words):
    match words:
        case ["nvidia-smi", *_]:
            return ["1.2.3, 700.00 W"]
        case ["matmill", "info", *_]:
            return [{"unusable": None, "name": "Stand-in GPU"}]
        case ["matmill", "bench", "--versions"]:
            return [{"cuda": "4.5", "cublas": "6.7.8"}]
        case ["matmill", "bench", *rest]:
            return ["[a library's own remark]", *bench(rest)]
        case ["matmill", "multiply", *rest]:
            threshold = 150.0 if "--verify" in rest else None
            return [dict.fromkeys("mnk", 100) | {"sum": 2.5e8, "detectable_error": threshold}]
        case ["matmill-streaming", *rest]:
            return map(job, " ".join(rest).partition(" --")[0].split())
        case ["python", "-c", _]:
            return ["9.10"]
        case ["python", path, *_]:
            return script(path)


def told_to(variable):
    return variable in os.environ and os.environ[variable] in " ".join(sys.argv[1:])


if told_to("FAIL"):
    sys.exit("the card fell out")
if told_to("STOP"):
    os.kill(os.getppid(), signal.SIGTERM)
    signal.pause()
for line in output(sys.argv[1:]):
    print(line if isinstance(line, str) else json.dumps(line))
