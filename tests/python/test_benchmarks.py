"""The benchmarks that time matmill beside PyTorch, at small sizes."""

import json
import os
from pathlib import Path

import pytest
from test_package import ROOT, python


def rows_of(script, device, flags):
    quick = f"--device {device.type} --rounds 1 --block 0.001 --json {flags}"
    return [
        json.loads(line) for line in python(ROOT / "bench" / script, *quick.split()).splitlines()
    ]


def test_frameworks_workloads_keep_the_classical_bound(torch_device):
    if "MATMILL_BIN" not in os.environ:
        pytest.skip("it needs matmill-operands, beside $MATMILL_BIN")
    operands = Path(os.environ["MATMILL_BIN"]).with_name("matmill-operands")
    rows = rows_of(
        "workloads.py", torch_device, f"--size 256 --types float32 --operands {operands}"
    )
    assert len(rows) == 21
    assert max(row["error"] for row in rows) <= 256


def test_frameworks_other_pairs_keep_the_classical_bound(torch_device):
    rows = rows_of("workloads.py", torch_device, "--others --size 256 --types float32")
    assert len(rows) == 20
    assert max(row["error"] for row in rows) <= 256


def test_frameworks_training_times_each_product_of_a_step(torch_device):
    sizes = "--layers 2 --width 64 --vocabulary 300 --batch 2 --length 32 --steps 2"
    total = rows_of("training.py", torch_device, sizes)[-1]
    # Each linear layer has one product forward and two backward, and so have the logits.
    assert (total["products"], total["count"]) == ("all", 3 * (2 * 4 + 1))
    assert total["error"] <= 300
