"""Runs each page's commands and Python, in order and in one directory."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from files import CORPUS, FILES, QUERIES, TABLE
from manual import PAGES, ROOT, blocks
from numpy.testing import assert_allclose, assert_array_equal

COMMAND = re.compile(r"(\w+=\w+ )?matmill |python examples/")
NEEDS_A_GPU_OR_R = re.compile(r"matmill bench|--device (all|0,2)|Rscript")


def shell(line, check=True):
    line = re.sub(r"(?<=normal:)\d+x\d+", "64x64", line)
    line = line.replace("matmill ", "python -m matmill ", 1).replace("examples/", "$ROOT/examples/")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "ROOT": str(ROOT),
    }
    done = subprocess.run(line, shell=True, capture_output=True, text=True, env=environment)
    assert not (check and done.returncode), f"{line}\n{done.stderr}"
    return done.stdout + done.stderr


def examples(text):
    """Each example's language and text. One of a shell's is a single command."""
    for language, code in blocks(text, "python", "console", "sh"):
        if language != "sh":
            yield language, code
            continue
        for line in code.splitlines():
            if COMMAND.match(line) and not NEEDS_A_GPU_OR_R.search(line):
                yield language, line


def getting_started(names, printed):
    a = np.load("a.npy")
    assert_allclose(np.load("c.npy"), a @ a.T, atol=1e-3)
    assert "ssyrk" in printed


def distances(names, printed):
    exact = np.linalg.norm(QUERIES[:, None].astype(float) - CORPUS, axis=2)
    nearest = np.argsort(exact, kind="stable")[:, :10]
    assert_array_equal(np.load("nearest.npz")["indices"], nearest)
    assert_array_equal(names["indices"], nearest)
    assert names["graph"][1][7, 0] == 1500
    assert Path("equal.csv").read_text() == "row,col,value\n7,1500,0.0\n"
    whole = np.linalg.norm(QUERIES[:, None].astype(float) - QUERIES, axis=2)
    assert_allclose(np.load("distances.npy"), whole, rtol=2e-6)


def near_duplicates(names, printed):
    assert np.flatnonzero(np.load("nearest.npz")["values"][:, 1] > 0.95).tolist() == [3]
    assert np.setdiff1d(range(300), names["keep"]).tolist() == [101, 130, 299]


def correlation(names, printed):
    assert_allclose(np.load("r.npy"), np.corrcoef(TABLE.T), atol=1e-12)
    assert_allclose(names["r"], names["frame"].corr(), atol=1e-12)


def kinship(names, printed):
    assert_allclose(np.load("kinship.npy"), names["kinship"], atol=1e-5)


def python(names, printed):
    assert np.load("g.npy").trace() == pytest.approx((np.load("a.npy") ** 2).sum(), rel=1e-5)


# What these pages say of their results.
CLAIMS = {
    "getting-started": getting_started,
    "how-to/distances": distances,
    "how-to/near-duplicates": near_duplicates,
    "how-to/correlation": correlation,
    "how-to/kinship": kinship,
    "reference/python": python,
}
RUNNABLE = [page for page, text in PAGES.items() if any(examples(text))]


def test_every_claim_has_its_page():
    assert set(CLAIMS) <= set(RUNNABLE)


@pytest.mark.parametrize("page", RUNNABLE)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = list(examples(PAGES[page]))
    everything = "\n".join(code for _, code in steps)
    for module in re.findall(r"(?m)^import (?!matmill)(\w+)", everything):
        pytest.importorskip(module)
    for name, make in FILES.items():
        if name in everything:
            make()
    names, printed = {}, ""
    for language, code in steps:
        if language == "python":
            exec(code, names)
        elif language == "console":
            command, output = code.removeprefix("$ ").split("\n", 1)
            assert shell(command, check=False) == output
        else:
            printed += shell(code)
    if page in CLAIMS:
        CLAIMS[page](names, printed)
