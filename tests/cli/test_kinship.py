"""--kinship, against PLINK and against its formula."""

import signal

import numpy as np
import pytest
from test_field_files import save_bed
from test_gram import result, tight
from test_resume import stop_after_a_checkpoint


def cohort(people, variants, seed=1):
    """With rare and constant variants, and a first person who lacks many calls."""
    random = np.random.default_rng(seed)
    calls = random.binomial(2, random.beta(0.3, 0.5, variants), (people, variants)).astype(float)
    calls[random.random(calls.shape) < 0.02] = np.nan
    calls[0, random.random(variants) < 0.3] = np.nan
    calls[:, 3], calls[:, 4], calls[1:, 5] = 1, 2, np.nan
    return calls


def relationships(calls):
    called = ~np.isnan(calls)
    p = np.nansum(calls, 0) / np.maximum(2 * called.sum(0), 1)
    with np.errstate(all="ignore"):
        z = np.nan_to_num((calls - 2 * p) / np.sqrt(2 * p * (1 - p)))
        return z @ z.T / (called.astype(float) @ called.T)


def plinks(plink, people, flags=""):
    plink(f"--bfile a --make-rel square bin {flags} --out a")
    return np.fromfile("a.rel.bin").reshape(people, people)


def test_it_is_plinks_matrix(matmill, plink):
    calls = cohort(61, 900)
    calls[:, 6] = np.nan
    save_bed("a", calls)
    expected = plinks(plink, 61)
    np.testing.assert_allclose(result(matmill, "gram a.bed --kinship"), expected, atol=2e-6)
    found = result(matmill, "gram a.bed --kinship --type f64 --verify")
    np.testing.assert_allclose(found, expected, atol=1e-13)
    plink("--dummy 45 700 0.1 --make-bed --out a")
    found = result(matmill, "gram a.bed --kinship")
    np.testing.assert_allclose(found, plinks(plink, 45), atol=1e-6)


@pytest.mark.parametrize(
    ("chromosomes", "option", "flags", "left_out"),
    [
        ([0, 1, 22, 23, 24, 25, 26], "", "", 60),
        (["chr1", "chrX", "chrY", "XY", "chrM"], "", "", 60),
        ([1, 23, 29, 30, 32], ":autosomes=29", "--cow", 20),
    ],
)
def test_it_leaves_out_what_plink_does(matmill, plink, chromosomes, option, flags, left_out):
    save_bed("a", cohort(30, 20 * len(chromosomes)), np.repeat(chromosomes, 20).tolist())
    done = matmill(f"gram a.bed{option} --kinship --verify -o c.npy")
    assert f"has {left_out} variants on X, Y or MT" in done.stderr
    np.testing.assert_allclose(np.load("c.npy"), plinks(plink, 30, flags), atol=2e-6)


def test_more_chromosomes_than_a_human_has_are_refused(matmill):
    save_bed("a", cohort(9, 8), [1, 2, 3, 4, 23, 24, 27, 29])
    matmill.refuses("gram a.bed --kinship", "chromosome 27", "autosomes=N")


@pytest.mark.parametrize("size", ["900kB", "100MB"])
@pytest.mark.parametrize("rows", [slice(0, 301), slice(8, 299), slice(3, 301)])
def test_windows_of_shards_on_any_plan(matmill, device, size, rows):
    calls = cohort(301, 2003)
    save_bed("chr1", calls[:, :1001])
    save_bed("chr2", calls[:, 1001:], [2] * 900 + ["X"] * 102)
    operand = f"cols:chr*.bed:rows={rows.start}:{rows.stop}"
    [report] = matmill.json(f"gram {operand} --kinship {tight(device, size)} -o c.npy")
    c = np.load("c.npy")
    np.testing.assert_allclose(c, relationships(calls[rows, :1901]), atol=3e-6)
    np.testing.assert_array_equal(c, c.T)
    if device != "cpu" and rows.start % 4 == 0 and report["blocks"] == 1:
        assert report["uploaded_bytes"] == -(-len(c) // 4) * 2003


@pytest.mark.parametrize(("dtype", "code"), [("i1", -1), ("i4", 9), ("f4", None), ("f2", None)])
def test_arrays_and_their_check(matmill, device, dtype, code):
    calls = cohort(120, 700)
    np.save("g.npy", (calls if code is None else np.nan_to_num(calls, nan=code)).astype(dtype))
    flags = f"--kinship {'' if code is None else f'--missing {code}'} --alpha 0.5"
    job = f"gram g.npy {flags} --out-type f32 --device {device} --verify -o c.npy"
    assert matmill.json(job)[0]["verified"]
    c = np.load("c.npy")
    np.testing.assert_allclose(c, relationships(calls) / 2, atol=2e-6)
    matmill(f"verify --gram g.npy c.npy {flags}")
    c[100, 3] += 1e-3
    np.save("c.npy", c)
    matmill.refuses(f"verify --gram g.npy c.npy {flags}", "row 100, column 3", status=3)


def test_relatives_are_selected_and_named(matmill, device):
    calls = cohort(150, 3000)
    calls[140] = calls[7]
    save_bed("a", calls)
    lines = matmill(f"gram a.bed --kinship --threshold 0.4 --verify {tight(device, '9MB')}").stdout
    [(row, col, value, *names)] = [line.split(",") for line in lines.splitlines()[1:]]
    assert (row, col, names) == ("7", "140", ["p7", "p140"])
    assert float(value) == pytest.approx(relationships(calls)[7, 140], abs=1e-5)


@pytest.mark.parametrize("flags", ["", "--missing -1", "--top-k 2"])
@pytest.mark.parametrize("size", ["900kB", "100MB"])
def test_a_genotype_outside_0_to_2_is_refused(matmill, device, flags, size):
    calls = np.random.default_rng(1).integers(0, 3, (400, 500), np.int8)
    calls[391, 77] = -9
    np.save("g.npy", calls)
    job = f"gram g.npy --kinship {flags} {tight(device, size)} --quiet -o c.csv"
    matmill.refuses(job, "row 391 of g.npy has -9 at variant 77", "`missing`")


def test_people_who_share_no_call_are_named(matmill, device):
    calls = cohort(20, 60)
    calls[4, :30], calls[9, 30:] = np.nan, np.nan
    save_bed("a", calls)
    done = matmill(f"gram a.bed --kinship --device {device} --verify --quiet -o c.npy")
    assert done.stderr == (
        'matmill: warning: row "p4" of a.bed and row "p9" of a.bed have no variant called in both, '
        "so their entry is NaN\n"
    )
    np.testing.assert_allclose(np.load("c.npy"), relationships(calls), atol=2e-6)


def test_a_stopped_job_continues(matmill):
    calls = cohort(1300, 900)
    calls[1:][np.isnan(calls[1:])] = 0
    np.save("g.npy", np.nan_to_num(calls, nan=-1).astype(np.int8))
    job = "gram g.npy --kinship --missing -1 --device cpu --host-memory 2MB -o c.npy"
    stop_after_a_checkpoint(matmill, job, signal.SIGKILL)
    done = matmill(job)
    assert "resumed" in done.stderr and "warning" not in done.stderr
    np.testing.assert_allclose(np.load("c.npy"), relationships(calls), atol=3e-6)


def test_a_list_of_variants_with_a_byte_order_mark(matmill):
    save_bed("a", cohort(9, 8), ["\ufeffX", *[1] * 7])
    assert "has 1 variant on X" in matmill("gram a.bed --kinship").stderr
