"""Several devices in one process. One that is listed twice counts as two."""

import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("count", [2, 3])
def test_listed_devices_give_the_bytes_of_one(matmill, operands, device, count):
    # The CPU's devices divide the host's budget.
    flag, share = ("--host-memory", count) if device == "cpu" else ("--gpu-memory", 1)
    job = "multiply a.npy b.npy --add normal:500x410"
    [one] = matmill.json(f"{job} --device {device} {flag} 160kB -o one.npy")
    listed = ",".join([device] * count)
    [many] = matmill.json(f"{job} --device {listed} {flag} {160 * share}kB -o many.npy")
    assert many["blocks"] == one["blocks"] > 4 * count
    assert listed in many["device"]
    assert many["host_bytes_peak" if device == "cpu" else "gpu_bytes_peak"] <= 160_000 * share
    assert Path("many.npy").read_bytes() == Path("one.npy").read_bytes()


def test_with_no_budget_more_devices_get_more_blocks(matmill):
    job = "multiply normal:4000x4000 normal:4000x4000 --dry-run --device cpu"
    [one], [many] = matmill.json(job), matmill.json(job + ",cpu" * 11)
    assert many["blocks"] > one["blocks"]


def test_a_shared_job_is_verified(matmill, operands, device):
    a, b = operands
    [report] = matmill.json(f"multiply a.npy b.npy --device {device},{device} --verify -o c.npy")
    assert report["verified"]
    np.testing.assert_allclose(np.load("c.npy"), a.astype(float) @ b, atol=1e-3)


@pytest.mark.parametrize("selection", ["--top-k 5", "--threshold 0"])
def test_a_selection_is_shared_by_strips(matmill, device, selection):
    flag, size = ("--host-memory", 600) if device == "cpu" else ("--gpu-memory", 200)
    job = f"gram random:600x100 --type i8 {selection} {flag} {size}kB"
    alone = matmill(f"{job} --device {device}").stdout
    assert matmill(f"{job} --device {device},{device}").stdout == alone
    matmill(f"{job} --device {device},{device} -o many.csv")
    assert Path("many.csv").read_text() == alone


def test_all_means_every_card(matmill, operands, device):
    job = "multiply a.npy b.npy --device all --verify"
    if device != "cpu":
        assert matmill.json(job)[0]["device"].startswith("gpu 0")
    elif matmill.json("info")[0]["unusable"]:
        matmill.refuses(job)
    else:
        pytest.skip("there is a GPU")


def test_empty_and_tiny_results(matmill):
    np.save("a.npy", np.ones((0, 3), np.float32))
    matmill("multiply a.npy random:3x4 --device cpu,cpu -o c.npy")
    assert np.load("c.npy").shape == (0, 4)
    np.save("a.npy", np.float32([[1, 2], [3, 4]]))
    assert matmill("multiply a.npy a.npy --device cpu,cpu").stdout == " 7  10\n15  22\n"


@pytest.mark.parametrize(
    ("listed", "part"),
    [
        ("cpu,", "a list holds only"),
        ("0,auto", "a list holds only"),
        ("0,-1", "a list holds only"),
        ("cpu,0", "cannot share a job"),
        (",".join(["cpu"] * 65), "more than 64"),
    ],
    ids=["empty", "auto", "negative", "mixed", "long"],
)
def test_bad_lists_are_refused(matmill, listed, part):
    matmill.refuses(f"multiply random:9x9 random:9x9 -o c.npy --device {listed}", part)


def test_a_budget_too_small_for_all_names_one_that_works(matmill, operands):
    job = "multiply a.npy b.npy --device cpu,cpu,cpu --host-memory"
    least = matmill(f"{job} 120kB", 2).stderr.split()[-2]
    matmill(f"{job} {least}")
    matmill.refuses(f"{job} {int(least) - 1}", least)


def test_the_command_does_not_need_mpi(matmill):
    needs = subprocess.check_output(["ldd", *matmill.command("")], text=True)
    assert "libmatmill.so" in needs
    assert "libmpi" not in needs


def test_the_manual_has_the_table_that_is_predicted(matmill):
    [binary] = matmill.command("")
    table = subprocess.check_output([binary.with_name("matmill-scaling")], text=True)
    assert len(table.splitlines()) == 11
    assert table in (Path(__file__).parents[3] / "docs/performance/jobs.md").read_text()
