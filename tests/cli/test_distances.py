"""--metric on files, and what its check catches."""

import numpy as np
import pytest
from test_gram import result, tight


@pytest.fixture
def points(matmill):
    a = (np.random.default_rng(1).normal(size=(600, 40)) + 1e4).astype(np.float32)
    a[500] = a[20]
    np.save("a.npy", a)
    return a.astype(np.float64)


def test_a_matrix_in_many_blocks(matmill, device, points):
    exact = np.linalg.norm(points[:, None] - points, axis=2)
    for job in "gram a.npy", "multiply a.npy a.npy --transpose-b":
        found = result(matmill, f"{job} --metric euclidean {tight(device)}")
        np.testing.assert_allclose(found, exact, rtol=2e-6, atol=0)


@pytest.mark.parametrize(("row", "col", "error"), [(20, 500, 1e-30), (599, 3, 0.01)])
def test_the_check_finds_a_wrong_distance(matmill, points, row, col, error):
    c = result(matmill, "gram a.npy --metric euclidean")
    check = "verify --gram a.npy c.npy --metric euclidean"
    matmill(check)
    matmill.refuses(check.replace("euc", "sqeuc"), "verification failed", status=3)
    c[row, col] += error
    np.save("c.npy", c)
    matmill.refuses(check, f"row {row}, column {col}", status=3)


def test_a_selection_is_printed(matmill, device):
    np.savetxt("a.csv", [[0, 0], [3, 4], [0, 0], [3, 5]], delimiter=",")
    job = f"gram a.csv --metric euclidean --device {device} --verify"
    done = matmill(f"{job} --top-k 1")
    assert done.stdout.split() == ["row,col,value", "0,2,0.0", "1,3,1.0", "2,0,0.0", "3,1,1.0"]
    assert "the nearest 1 in each row" in done.stderr
    done = matmill(f"{job} --threshold 5")
    assert done.stdout.split() == ["row,col,value", "0,1,5.0", "0,2,0.0", "1,2,5.0", "1,3,1.0"]


def test_an_unknown_metric_is_refused(matmill, points):
    matmill.refuses("gram a.npy --metric manhattan", "euclidean or sqeuclidean")
