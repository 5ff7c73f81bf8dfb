"""What --dry-run foretells, against what then happens."""

from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("flags", ["", "--verify", "--type f16 --add random:900x800"])
def test_the_forecast_is_what_the_job_then_does(matmill, device, flags):
    np.save("a.npy", np.ones((900, 700), np.int16))
    memory = "--host-memory" if device == "cpu" else "--gpu-memory"
    job = f"multiply a.npy random:700x800 -o c.npy --device {device} {memory} 3MB {flags}"
    [forecast] = matmill.json(f"{job} --dry-run")
    assert list(Path().iterdir()) == [Path("a.npy")]

    [report] = matmill.json(job)
    for key in forecast.keys() & report.keys() - {"uploaded_bytes", "kernel"}:
        assert forecast[key] == report[key], key
    assert forecast["device_reason"] == "it was asked for"
    assert 0 < report["uploaded_bytes"] <= forecast["uploaded_bytes"]
    down, across = -(-900 // forecast["block_rows"]), -(-800 // forecast["block_cols"])
    assert down * across == report["blocks"] > 1
    assert forecast["read_bytes"] in (900 * 700 * 2, 900 * 700 * 2 * across)
    for key in "downloaded_bytes", "written_bytes", "disk_bytes":
        assert forecast[key] == np.load("c.npy").nbytes


@pytest.mark.parametrize(
    ("job", "bound"),
    [
        (f"random:1000000x{10**12} random:{10**12}x1000000", "compute"),
        ("random:2x100000000 random:100000000x2", "input"),
        ("random:100000x1 random:1x100000 -o c.npy", "output"),
    ],
)
def test_it_says_what_bounds_a_job_that_it_does_not_start(matmill, job, bound):
    text = matmill(f"multiply {job} --device cpu --dry-run").stdout
    assert text.endswith(f"bound by {bound}\n")
    assert "by openblas" in text
    assert list(Path().iterdir()) == []


def test_it_refuses_what_the_job_would(matmill):
    matmill.refuses("multiply random:9x9 random:8x8 --dry-run", "9 x 9", "8 x 8")
    matmill.refuses("multiply random:9x9 random:9x9 --dry-run --host-memory 10", "smallest")


def test_an_empty_result_needs_nothing(matmill):
    [forecast] = matmill.json("multiply random:0x9 random:9x9 -o c.npy --dry-run")
    assert [forecast[key] for key in ("blocks", "host_bytes_peak", "expected_seconds")] == [0, 0, 0]
