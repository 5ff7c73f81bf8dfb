"""matmill bench. A run's status says whether its results were right."""

import re
from pathlib import Path

import pytest


def shapes(rows):
    return [(row["group"], row["type"], row["op"], row["m"], row["n"], row["k"]) for row in rows]


def test_a_seed_gives_its_shapes(matmill):
    rows = matmill.json("bench --random 1 --seed 1 --rounds 1")
    assert shapes(rows) == [("aligned", "f16", "NT", 8, 88, 8)]


def test_a_fresh_seed_is_printed(matmill):
    # Data that is not for f16 ends the run before anything is timed.
    runs = [matmill("bench --random 1 --type f16 --data sparse", status=2) for _ in range(2)]
    first, second = (re.search(r"^seed: (\d+)$", run.stderr, re.M)[1] for run in runs)
    assert first != second


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        ("--random 0", "--random"),
        ("--random 100001", "--random"),
        ("--random 1 --seed=-1", "--seed"),
        ("--random 1 --seed 18446744073709551616", "--seed"),
        ("--random 1 --type f17", "f17"),
        ("--random 1 --op TN", "excludes"),
        ("--random 1 --at-least=-1", "--at-least"),
        ("8 8 8 --seed 1", "requires --random"),
        ("8 8 8 --rounds 0", "--rounds"),
    ],
)
def test_mistakes_are_named(matmill, arguments, part):
    matmill.refuses(f"bench {arguments}", part)


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_host_time(matmill, device):
    [row] = matmill.json("bench 64 64 64 --type bf16 --host-time --rounds 1")
    assert row["host_seconds"] > 0
    assert "tflops" not in row


@pytest.mark.parametrize("op", ["TN", "CC"])
def test_every_type_is_timed_and_checked(matmill, device, op, monkeypatch):
    if device == "cpu":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    types = ["e4m3", "e5m2", "i8"] if op == "TN" else ["c64", "c128"]
    rows = matmill.json(f"bench 48 32 64 --batch 2 --op {op} --type {','.join(types)} --rounds 1")
    assert [row["type"] for row in rows] == types
    for row in rows:
        assert (row["error"] == 0) == (row["type"] == "i8")
        if row["ratio"] is not None:  # So cuBLAS was given the same problem.
            assert row["cublas_error"] <= 10 * row["error"]


def test_every_kernel_that_takes_a_product_is_timed(matmill, device, monkeypatch):
    if device == "cpu":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        # glibc then unmaps what is freed, so a kernel's name cannot be read after its list is gone.
        monkeypatch.setenv(
            "GLIBC_TUNABLES", "glibc.malloc.mmap_threshold=0:glibc.malloc.tcache_count=0"
        )
    rows = matmill.json("bench 96 80 64 --kernel all --rounds 1")
    kernels = [row["kernel"] for row in rows]
    assert set(kernels) >= ({"openblas"} if device == "cpu" else {"naive", "tiled"})
    assert len(set(kernels)) == len(kernels) and "cublas" not in kernels


def test_a_suite_is_filtered_by_group_and_type(matmill):
    rows = ["a,f32,NN,8,8,8,1", "b,f32,TN,8,16,24,1", "b,f64,NN,8,8,8,1"]
    Path("suite.csv").write_text("\n".join(["group,type,op,m,n,k,batch", *rows]))
    timed = matmill.json("bench --suite suite.csv --group b --type f32 --rounds 1")
    assert shapes(timed) == [("b", "f32", "TN", 8, 16, 24)]


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_a_product_that_cublas_does_not_take_is_timed_alone(matmill, device):
    done = matmill("bench 33 17 9 --type e4m3 --rounds 1 --json")
    assert "cuBLAS does not take" in done.stderr
    assert '"ratio":null' in done.stdout


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_workloads_with_nan_infinity_and_underflow_are_checked(matmill, device, dtype, monkeypatch):
    if device == "cpu":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    names = ["one-nan", "one-inf", "narrow-kernel-squared"]
    rows = matmill.json(f"bench 60 50 200 --type {dtype} --data {','.join(names)} --rounds 1")
    assert [row["data"] for row in rows] == names
    assert all(row["error"] < (1e-6 if dtype == "f32" else 1e-14) for row in rows)


def test_check_prints_a_page_with_every_type(matmill):
    lines = matmill("check").stdout.splitlines()
    assert lines[0] == matmill("--version").stdout.strip()
    rows = [line.split() for line in lines if line.startswith(("even", "odd", "data"))]
    rows = [row for row in rows if row[2] != "ratio"]  # Beside cuBLAS, a summary follows.
    assert len(rows) == 20
    assert {row[1] for row in rows} == {"f16", "bf16", "i8", "f32", "f64", "c64", "c128"}
    assert lines[-1] == "Every result is within its bound."
