"""matmill gram, and the options that centre and scale, against NumPy."""

import re
import signal
from pathlib import Path

import numpy as np
import pytest
from test_resume import stop_after_a_checkpoint

RANDOM = np.random.default_rng(1)


def tight(device, size="400kB"):
    return f"--device {device} {'--host-memory' if device == 'cpu' else '--gpu-memory'} {size}"


def result(matmill, job):
    matmill(f"{job} -o c.npy")
    return np.load("c.npy")


def standardized(values, missing):
    values = np.where(values == missing, np.nan, values.astype(np.float64))
    values = np.where(np.isnan(values), np.nanmean(values, 0), values)
    deviation = values.std(0)
    return (values - values.mean(0)) / np.where(deviation > 0, deviation, np.inf)


def test_a_small_result_is_printed(matmill):
    np.save("a.npy", np.array([[1, 2, 3], [4, 5, 6]], np.float32))
    assert matmill("gram a.npy").stdout.split() == ["14", "32", "32", "77"]
    assert matmill("gram a.npy --transpose-a").stdout.split()[:3] == ["17", "22", "27"]


@pytest.mark.parametrize("flags", ["f32", "f32 --transpose-a", "f64", "f16", "i8", "c64"])
def test_a_halved_block_is_right_and_exactly_symmetric(matmill, device, flags):
    shape = "900x1000" if device == "cpu" else "3300x4200"
    c = result(matmill, f"gram normal:{shape} --type {flags} --device {device} --verify")
    np.testing.assert_array_equal(c, c.conj().T)


def test_every_block_and_its_mirror_image_is_summed_and_stored(matmill, device):
    a = RANDOM.integers(-9, 9, (500, 90)).astype(np.float32)
    addend = RANDOM.integers(-9, 9, (500, 500)).astype(np.float32)
    np.savez("in.npz", a=a, addend=addend)
    job = f"gram in.npz:a --add in.npz:addend {tight(device)}"
    [report] = matmill.json(job)
    assert report["blocks"] > 2
    assert report["sum"] == (a @ a.T + addend).sum(dtype=np.float64)
    np.testing.assert_array_equal(result(matmill, job), a @ a.T + addend)


def test_shared_among_devices(matmill):
    a = RANDOM.normal(size=(500, 90))
    a[[3, 499]] = 0
    np.save("a.npy", a)
    done = matmill("gram a.npy --normalize cosine --device cpu,cpu --host-memory 3MB -o c.npy")
    assert "rows 3, 499 of a.npy are zero" in done.stderr
    matmill("verify --gram a.npy c.npy --normalize cosine")


@pytest.mark.parametrize(("dtype", "mean", "error"), [("f4", 1e5, 2e-6), ("f8", 1e12, 1e-14)])
@pytest.mark.parametrize("size", ["400kB", "100MB"])
def test_a_large_mean_does_not_cancel(matmill, device, dtype, mean, error, size):
    a = (RANDOM.normal(size=(150, 2000)) + mean).astype(dtype)
    a[1] = a[0]
    np.save("a.npy", a)
    c = result(matmill, f"gram a.npy --normalize correlation {tight(device, size)}")
    assert c.dtype == dtype
    np.testing.assert_allclose(c, np.corrcoef(a - np.float64(mean)), rtol=0, atol=error)
    assert np.all(c.diagonal() == 1)
    assert np.abs(c).max() == 1
    matmill("verify --gram a.npy c.npy --normalize correlation")


@pytest.mark.parametrize("how", ["cosine", "correlation"])
def test_an_outlier_in_front_costs_no_digits(matmill, device, how):
    a = RANDOM.normal(size=(200, 100))
    a[:, 0] *= 1e4
    np.save("a.npy", a)
    c = result(matmill, f"gram a.npy --normalize {how} --device {device} --verify")
    wide = a.astype(np.longdouble)
    if how == "correlation":
        wide -= wide.mean(1, keepdims=True)
    wide /= np.sqrt((wide**2).sum(1, keepdims=True))
    assert np.abs(c - wide @ wide.T).max() < 4e-15


@pytest.mark.parametrize("scale", [1e200, 1e-200, 2.0**1021, 2.0**-1074, 1e200j, 1e-200j])
def test_a_cosine_at_any_scale(matmill, device, scale):
    np.save("a.npy", np.array([[3, 4, 0, 1], [4, 3, 1, 0]]) * scale)
    job = f"gram a.npy --normalize cosine --device {device} --verify"
    np.testing.assert_allclose(result(matmill, job), [[1, 12 / 13], [12 / 13, 1]], atol=1e-15)
    np.save("c.npy", np.load("c.npy") * (1 + 1e-9))
    matmill.refuses("verify --gram a.npy c.npy --normalize cosine", "off by", status=3)
    if np.isreal(scale):
        best = matmill(f"{job} --top-k 1").stdout.splitlines()[1]
        assert float(best.split(",")[2]) == pytest.approx(12 / 13, abs=1e-15)


def test_centring_at_opposite_scales(matmill, device):
    a, b = RANDOM.normal(size=(2, 5, 40))
    np.savez("in.npz", a=a * 2.0**900, b=b.T * 2.0**-900)
    job = f"multiply in.npz:a in.npz:b --normalize center --device {device} --verify"
    np.testing.assert_allclose(result(matmill, job), np.cov(a, b)[:5, 5:] * 39, atol=1e-13)
    assert matmill.json(f"{job} --top-k 2")[0]["detectable_error"] < 1e-10


def test_a_tiny_part_that_varies_beside_a_huge_one_that_does_not(matmill, device):
    a = RANDOM.normal(size=(4, 50))
    np.save("a.npy", 1e200 + 1e-200j * a)
    job = f"gram a.npy --normalize correlation --device {device} --verify"
    np.testing.assert_allclose(result(matmill, job), np.corrcoef(a), atol=1e-14)


def test_the_mean_of_the_largest_values_fills_a_cell(matmill, device):
    a = np.array([[-7.0, 1], [7, 2], [7, 3], [7, 4], [np.nan, 5]])
    np.save("a.npy", a * 2.0**1021)
    a[4, 0] = 3.5
    a = (a - a.mean(0)) / a.std(0)
    job = f"gram a.npy --missing nan --standardize-features --device {device} --verify"
    np.testing.assert_allclose(result(matmill, job), a @ a.T, atol=1e-15)


def flat_but_for_rounding():
    x = RANDOM.normal(size=(49, 30))
    return [
        (np.vstack([x, x.mean(0)]), "--standardize-features --normalize cosine"),
        (np.outer(np.arange(50) > 48, x[0] ** 2) + x[1], "--standardize-features"),
    ]


@pytest.mark.parametrize(("a", "flags"), flat_but_for_rounding())
def test_a_row_that_its_features_make_flat_is_nan_and_is_named(matmill, device, a, flags):
    np.save("a.npy", a[::-1])
    flags += "" if "cosine" in flags else " --normalize correlation"
    done = matmill(f"gram a.npy {flags} --device {device} --verify -o c.npy")
    assert re.search(r"warning: rows? 0\b", done.stderr)
    assert np.isnan(np.load("c.npy")[0]).all()


def test_covariance_of_columns(matmill, device):
    a = RANDOM.normal(5, 2, (3001, 7))
    np.save("a.npy", a)
    job = f"gram a.npy --transpose-a --normalize center --alpha {1 / 3000} --device {device}"
    np.testing.assert_allclose(result(matmill, job), np.cov(a.T), atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_a_constant_row_is_nan_and_is_named(matmill, device, dtype):
    a = RANDOM.normal(size=(30, 1001)).astype(dtype)
    a[7] = 0.1
    np.save("a.npy", a)
    job = f"gram a.npy --normalize correlation --device {device} --verify --quiet -o c.npy"
    warning = "matmill: warning: row 7 of a.npy is constant, so its correlations are NaN\n"
    assert matmill(job).stderr == warning
    flat = np.arange(30) == 7
    np.testing.assert_array_equal(np.isnan(np.load("c.npy")), flat | flat[:, None])
    np.save("a.npy", np.ones((30, 4)))
    assert "rows 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and more of a.npy" in matmill(job).stderr


def test_queries_against_a_corpus_of_any_scale(matmill, device):
    queries = RANDOM.normal(size=(5, 64)).astype(np.float16)
    corpus = (RANDOM.normal(size=(900, 64)) * 2.0 ** RANDOM.integers(-90, 90, (900, 1))).astype(
        "f4"
    )
    corpus[801] = 0
    np.savez("in.npz", queries=queries, corpus=corpus)
    job = f"multiply in.npz:queries in.npz:corpus --transpose-b --normalize cosine {tight(device)}"
    assert "row 801 of in.npz:corpus is zero" in matmill(f"{job} -o c.npy").stderr
    with np.errstate(invalid="ignore"):
        x, y = (v / np.linalg.norm(v.astype("f8"), axis=1)[:, None] for v in (queries, corpus))
    np.testing.assert_allclose(np.load("c.npy"), x @ y.T, atol=1e-6)


@pytest.mark.parametrize("size", ["600kB", "100MB"])
def test_kinship_from_int8_genotypes(matmill, device, size):
    genotypes = RANDOM.integers(0, 3, (300, 2000), np.int8)
    genotypes[:, 5] = 1
    genotypes[RANDOM.random(genotypes.shape) < 0.05] = -9
    np.save("g.npy", genotypes)
    flags = "--standardize-features --missing -9 --alpha 0.0005"
    c = result(matmill, f"gram g.npy {flags} {tight(device, size)}")
    z = standardized(genotypes, -9)
    assert c.dtype == np.float32
    np.testing.assert_allclose(c, z @ z.T / 2000, atol=3e-6)
    matmill(f"verify --gram g.npy c.npy {flags}")
    c[200, 3] += 1e-3
    np.save("c.npy", c)
    matmill.refuses(f"verify --gram g.npy c.npy {flags}", "row 200", status=3)


def test_few_rows_are_read_once(matmill, device):
    np.save("g.npy", RANDOM.integers(0, 3, (20, 200_000), np.int8))
    job = f"gram g.npy --standardize-features {tight(device, '2MB')}"
    [forecast] = matmill.json(f"{job} --dry-run")
    [report] = matmill.json(job)
    assert forecast["panel_depth"] < 200_000
    assert forecast["read_bytes"] == report["uploaded_bytes"] == 20 * 200_000


def test_missing_cells_get_their_columns_mean(matmill):
    Path("a.csv").write_text("1,NA,NA\n3,4,NA\nNA,8,NA\n")
    filled = np.array([[1, 6, 0], [3, 4, 0], [2, 8, 0]])
    np.testing.assert_array_equal(result(matmill, "gram a.csv --missing nan"), filled @ filled.T)
    np.save("a.npy", np.array([[1], [-999.9], [3]], np.float32))
    assert result(matmill, "gram a.npy --missing -999.9 --type f64 --verify")[1, 1] == 4


def test_alpha_0_reads_nothing(matmill):
    np.save("a.npy", np.zeros((3, 4), np.int8))
    np.save("c0.npy", np.arange(9.0).reshape(3, 3))
    c = result(matmill, "gram a.npy --normalize cosine --alpha 0 --add c0.npy --out-type f64")
    np.testing.assert_array_equal(c, np.load("c0.npy"))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("gram a.npy a.npy", "not expected"),
        ("gram a.npy --normalize l2", "center, cosine or correlation"),
        ("gram a.npy --missing none", "a number or nan"),
        ("gram a.npy --missing +255", "no entry of i8 can have that value"),
        ("gram a.npy --normalize center --out-type i32", "use f32"),
        ("multiply a.npy a.npy --standardize-features", "gram's input"),
        ("multiply a.npy a.npy --missing 0", "gram's input"),
        ("multiply a.npy a.npy --kinship", "gram's input"),
        ("gram a.npy --kinship --normalize cosine", "leave out normalize"),
        ("gram a.npy --kinship --type c64", "counts from 0 to 2"),
        ("verify a.npy a.npy", "C is required"),
        ("verify --gram a.npy a.npy a.npy", "excludes"),
    ],
)
def test_refusals(matmill, job, message):
    np.save("a.npy", np.ones((3, 3), np.int8))
    matmill.refuses(job, message)


def test_a_stopped_job_continues_only_with_the_same_options(matmill, device):
    plain = f"gram normal:800x400 {tight(device, '250kB')} -o c.npy"
    job = f"{plain} --normalize correlation"
    unbroken = result(matmill, job.replace("-o c.npy", ""))
    stop_after_a_checkpoint(matmill, job, signal.SIGKILL)
    matmill.refuses(plain, "normalize was correlation and is now unset")
    [report] = matmill.json(f"{job.replace('--host-memory 250kB', '')} --verify")
    assert 0 < report["blocks_resumed"] < report["blocks"]
    np.testing.assert_array_equal(np.load("c.npy"), unbroken)


@pytest.mark.parametrize("flags", ["-o c.npy", "--top-k 2 -o c.npz"])
def test_a_resumed_job_names_the_flat_rows_of_earlier_runs(matmill, device, flags):
    a = RANDOM.normal(size=(3000, 8)).astype(np.float32)
    a[1] = 0
    np.save("a.npy", a)
    size = "600kB" if device == "cpu" and "top" in flags else "200kB"
    job = f"multiply a.npy normal:8x3000 --normalize cosine {tight(device, size)} {flags}"
    stop_after_a_checkpoint(matmill, job, signal.SIGKILL, flags.split()[-1])
    assert re.search(r"warning: row 1 of \S+ is zero", matmill(job).stderr)
