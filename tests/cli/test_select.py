"""--top-k and --threshold, against NumPy, and their files as NumPy, SciPy and pandas read them."""

import io
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_resume import names, stop_after_a_checkpoint

pandas = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")


def whole(rows, cols, dtype=np.float32, seed=0):
    """Small integers, whose products are exact and often equal."""
    return np.random.default_rng(seed).integers(-3, 4, (rows, cols)).astype(dtype)


def top(c, k, absolute=False):
    """NaN sorts last, and is then an empty place."""
    order = np.argsort(-(abs(c) if absolute else c), axis=1, kind="stable")[:, :k]
    values = np.take_along_axis(c, order, 1)
    return values, np.where(np.isnan(values), -1, order)


def assert_top(path, c, k, absolute=False):
    with np.load(path) as result:
        assert result["indices"].dtype == np.int64
        for name, expected in zip(("values", "indices"), top(c, k, absolute), strict=True):
            assert_array_equal(result[name], expected)
        return result["values"].dtype


def assert_matches(path, c, chosen):
    matrix = sparse.load_npz(path)
    matrix.check_format(full_check=True)
    assert matrix.shape == c.shape
    found = matrix.tocoo()
    assert_array_equal([found.row, found.col], np.nonzero(chosen))
    assert_array_equal(found.data, c[chosen])


@pytest.fixture(params=["in core", "streamed"])
def flags(request, device):
    if request.param == "in core":
        return f"--device {device}"
    return f"--device {device} " + (
        "--host-memory 3MB" if device == "cpu" else "--gpu-memory 500kB"
    )


@pytest.fixture
def c(matmill):
    """The product of a.npy and b.npy."""
    a, b = whole(300, 90), whole(90, 1500, seed=1)
    np.save("a.npy", a)
    np.save("b.npy", np.asfortranarray(b))
    return a @ b


@pytest.mark.parametrize("absolute", ["", "--absolute"])
def test_top_k(matmill, c, flags, absolute):
    [report] = matmill.json(f"multiply a.npy b.npy --top-k 12 {absolute} {flags} --verify -o c.npz")
    assert (report["selected"], report["verified"]) == (3600, True)
    assert (report["blocks"] > 4) == ("memory" in flags)
    assert assert_top("c.npz", c, 12, absolute) == np.float32
    assert zipfile.ZipFile("c.npz").testzip() is None
    assert_array_equal(matmill.read("c.npz:values"), top(c, 12, absolute)[0])


def test_the_largest_k(matmill, c, device):
    matmill(f"multiply a.npy b.npy --top-k 1024 --device {device} --verify -o c.npz")
    assert_top("c.npz", c, 1024)


@pytest.mark.parametrize(("threshold", "absolute"), [(70, ""), (70, "--absolute"), (-60, "")])
def test_threshold(matmill, c, flags, threshold, absolute):
    job = f"multiply a.npy b.npy --threshold {threshold} {absolute} {flags} --verify -o c.npz"
    chosen = (abs(c) if absolute else c) >= threshold
    assert matmill.json(job)[0]["selected"] == chosen.sum()
    assert_matches("c.npz", c, chosen)


def test_gram_leaves_out_the_diagonal_and_gives_each_pair_once(matmill, flags):
    a = whole(900, 70)
    np.save("a.npy", a)
    c = a @ a.T
    [pairs] = matmill.json(f"gram a.npy --threshold 50 {flags} --verify -o c.npz")
    assert_matches("c.npz", c, np.triu(c >= 50, 1))
    [plan] = matmill.json(f"gram a.npy --threshold 50 {flags} --verify -o c.npz --dry-run")
    side = -(-900 // plan["block_rows"])
    assert pairs["blocks"] == plan["blocks"] == side * (side + 1) // 2
    matmill(f"gram a.npy --top-k 5 {flags} --verify -o c.npz")
    np.fill_diagonal(c, np.nan)
    assert_top("c.npz", c, 5)


@pytest.mark.parametrize(
    ("type", "values"),
    [("f64", "f8"), ("f16", "f4"), ("bf16", "f4"), ("e4m3", "f4"), ("i8", "i4")],
)
def test_values_have_the_type_of_the_sums(matmill, c, flags, type, values):
    matmill(f"multiply a.npy b.npy --type {type} --top-k 3 {flags} --verify -o c.npz")
    assert assert_top("c.npz", c, 3) == values


def test_selection_comes_before_rounding(matmill, device):
    np.save("a.npy", np.float16([[1, 1]]))
    np.save("b.npy", np.float16([[2048, 2048, 2048], [0, 0.5, 0.25]]))
    job = f"multiply a.npy b.npy --out-type f16 --device {device}"
    assert matmill(f"{job} --top-k 2").stdout == "row,col,value\n0,1,2048.0\n0,2,2048.0\n"
    assert matmill(f"{job} --threshold 2048.4").stdout == "row,col,value\n0,1,2048.0\n"


def test_integers_are_exact_beyond_32_bits(matmill, device):
    np.save("a.npy", np.int8([[127]]))
    np.save("b.npy", np.int8([[100, -128, 101]]))
    job = f"multiply a.npy b.npy --alpha 1000001 --device {device} --verify"
    assert matmill(f"{job} --top-k 1 --absolute").stdout.endswith("\n0,1,-16256016256\n")
    assert matmill(f"{job} --threshold 12700012700.5").stdout.endswith("e\n0,2,12827012827\n")


def test_alpha_and_the_addend_come_first(matmill, c, flags):
    added = whole(*c.shape, seed=2)
    added[::2, ::3] = -np.inf
    np.save("added.npy", added)
    job = f"multiply a.npy b.npy --alpha -0.5 --add added.npy --beta 8 {flags} --verify -o c.npz"
    matmill(f"{job} --top-k 4")
    assert_top("c.npz", 8 * added - c / 2, 4)
    matmill(f"{job} --threshold 40")
    assert_matches("c.npz", 8 * added - c / 2, 8 * added - c / 2 >= 40)


def test_nan_is_never_chosen_and_short_rows_are_padded(matmill, device):
    np.save("a.npy", np.float32([[1], [np.nan], [0]]))
    np.save("b.npy", np.float32([[2, np.nan, -np.inf, np.inf]]))
    job = f"multiply a.npy b.npy --device {device} --verify"
    matmill(f"{job} --top-k 5 -o c.npz")
    with np.load("c.npz") as result:
        assert result["indices"].tolist() == [[3, 0, 2, -1, -1], [-1] * 5, [0, -1, -1, -1, -1]]
        assert_array_equal(np.isnan(result["values"]), result["indices"] == -1)
    lines = matmill(f"{job} --top-k 5").stdout.split()
    assert lines == ["row,col,value", "0,3,inf", "0,0,2.0", "0,2,-inf", "2,0,0.0"]
    assert matmill(f"{job} --threshold=-1e300").stdout.count("\n") == 5


def test_a_threshold_is_rounded_as_numpy_does(matmill, device):
    np.save("a.npy", np.float32([[1]]))
    np.save("b.npy", np.float32([[0.9, 0, 0.89999]]))
    job = f"multiply a.npy b.npy --device {device} --threshold"
    assert matmill(f"{job} 0.9").stdout == "row,col,value\n0,0,0.9\n"
    assert matmill.json(f"{job} 1e-300")[0]["selected"] == 2


@pytest.mark.parametrize("shape", [(0, 3, 4), (2, 0, 4), (2, 3, 0), (2, 3, 1)])
def test_empty_and_thin_shapes(matmill, device, shape):
    a, b = whole(*shape[:2]), whole(*shape[1:])
    np.save("a.npy", a)
    np.save("b.npy", b)
    job = f"multiply a.npy b.npy --device {device} --verify -o c.npz"
    if shape[2] == 0:
        matmill.refuses(f"{job} --top-k 4", "nothing to choose from")
    else:
        matmill(f"{job} --top-k 4")
        assert_top("c.npz", np.pad(a @ b, [(0, 0), (0, 4 - shape[2])], constant_values=np.nan), 4)
    for threshold in 0, 99:
        matmill(f"{job} --threshold {threshold}")
        assert_matches("c.npz", a @ b, a @ b >= threshold)


def test_cosines_of_queries_against_shards(matmill, flags):
    random = np.random.default_rng(0)
    corpus = random.standard_normal((1200, 200)).astype(np.float32) * random.uniform(
        1, 9, (1200, 1)
    )
    for number, shard in enumerate(np.split(corpus.astype(np.float16), [100, 700])):
        np.save(f"part{number}.npy", shard)
    np.save("q.npy", corpus[::40].astype(np.float16))
    job = f"multiply q.npy rows:part*.npy --transpose-b --normalize cosine {flags} --verify"
    best = pandas.read_csv(io.StringIO(matmill(f"{job} --top-k 1").stdout))
    assert_array_equal(best.col, 40 * best.row)
    assert_allclose(best.value, np.ones(30), atol=1e-6)
    assert best.value.max() == 1
    doubled = pandas.read_csv(io.StringIO(matmill(f"{job} --alpha 2 --threshold 1.9").stdout))
    assert_array_equal(doubled.col, best.col)
    assert doubled.value.max() == 2


def test_a_flat_row_has_no_neighbours(matmill, flags):
    a = np.random.default_rng(0).standard_normal((400, 300)) + 1e4
    a[3] = 1
    np.save("a.npy", a)
    done = matmill(f"gram a.npy --normalize correlation --top-k 2 --absolute {flags} --verify")
    assert "row 3" in done.stderr
    best = pandas.read_csv(io.StringIO(done.stdout))
    with np.errstate(invalid="ignore"):
        c = np.corrcoef(a)
    np.fill_diagonal(c, np.nan)
    values, indices = top(c, 2, absolute=True)
    assert_array_equal(best.col, indices[indices >= 0])
    assert_allclose(best.value, values[indices >= 0], atol=1e-9)


def test_csv_shows_labels_as_text(matmill):
    labels = ["=1+1", 'a,"b"', "plain", "-x"]
    table = pandas.DataFrame([[1.5, 0], [1, 0.5], [0, 2], [0, 1]], labels, ["p", "q"])
    table.to_csv("a.csv")
    matmill("gram a.csv --threshold 1.5 -o c.CSV")
    assert Path("c.CSV").read_text() == matmill("gram a.csv --threshold 1.5").stdout
    assert pandas.read_csv("c.CSV").to_dict("list") == {
        "row": [0, 2],
        "col": [1, 3],
        "value": [1.5, 2],
        "row_label": ["'=1+1", "plain"],
        "col_label": ['a,"b"', "'-x"],
    }
    assert matmill("gram a.csv --transpose-a --top-k 1").stdout.split()[1] == "0,1,0.5,p,q"

    # The result of a matrix times a vector is ranked as one row.
    np.save("v.npy", [0.0, 1])
    matmill("multiply a.csv v.npy --top-k 1 -o c.csv")
    assert Path("c.csv").read_text() == "row,col,value,col_label\n0,2,2.0,plain\n"
    assert matmill("multiply a.csv v.npy --top-k 1").stdout == Path("c.csv").read_text()


def test_without_a_file_json_has_the_sum(matmill, c):
    [report] = matmill.json("multiply a.npy b.npy --top-k 2")
    assert report["sum"] == top(c, 2)[0].sum()
    assert matmill("multiply a.npy b.npy --threshold 1e9").stdout == "row,col,value\n"


def test_a_dry_run_needs_no_room_for_the_matrix(matmill, device):
    job = f"gram normal:1000000x768 --top-k 10 --device {device} -o c.npz --dry-run"
    [plan] = matmill.json(f"{job} --gpu-memory 1GB --host-memory 1GB")
    assert plan["disk_bytes"] == 10**7 * (16 + 12)
    assert max(plan["gpu_bytes_peak"], plan["host_bytes_peak"]) <= 10**9
    assert not names()


@pytest.mark.parametrize("selection", ["--top-k 3 -o c.npz", "--threshold 30 -o c.csv"])
def test_a_killed_job_continues_to_the_same_bytes(matmill, selection):
    job = f"gram normal:1300x200 --device cpu --host-memory 500kB {selection}"
    output = selection.split()[-1]
    matmill(job.replace(output, f"unbroken-{output}"))
    stop_after_a_checkpoint(matmill, job, signal.SIGKILL, output)
    [report] = matmill.json(job)
    assert 0 < report["blocks_resumed"] < report["blocks"]
    assert Path(output).read_bytes() == Path(f"unbroken-{output}").read_bytes()
    assert names() == {output, f"unbroken-{output}"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--top-k 0", "from 1 to 4096"),
        ("--top-k 4097", "from 1 to 4096"),
        ("--top-k 2.5", "--top-k is '2.5'"),
        ("--threshold nan", "--threshold is 'nan'"),
        ("--threshold 1i", "--threshold is '1i'"),
        ("--top-k 1 --threshold 1", "choose one"),
        ("--absolute", "needs top_k or threshold"),
        ("--top-k 1 -o c.npy", "must end in .npz or .csv"),
        ("--top-k 1 -o c.npy --dry-run", "must end in .npz or .csv"),
        ("-o c.npz --dry-run", ".npz for top-k or a threshold"),
        ("--threshold 1 --out-type f16 -o c.npz", "SciPy cannot open"),
        ("--top-k 1 --type c64", "need real entries"),
        ("--top-k 1024 --device cpu --host-memory 100kB", "the smallest that works"),
    ],
)
def test_refusals(matmill, flags, message):
    matmill.refuses(f"gram normal:99x9 {flags}", message)
