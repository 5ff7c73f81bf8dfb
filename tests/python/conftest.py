"""Fixtures for the Python package, which must be importable: set PYTHONPATH to build/python."""

import functools
import logging
import os

import numpy as np
import pytest

import matmill

# A budget streams one product and slices a batch. A list of devices streams every matrix.
routes = pytest.mark.parametrize(
    "route",
    [{}, {"host_memory": "1GB"}, {"device": "cpu,cpu"}],
    ids=["plain", "budget", "streamed"],
)


def pytest_itemcollected(item):
    """Lets `-k gpu` and `-k frameworks` find the tests that do not have those in their names."""
    for fixture, keyword in ("gpu", "gpu"), ("torch", "frameworks"):
        if fixture in item.fixturenames:
            item.extra_keyword_matches.add(keyword)


@functools.cache
def why_no_gpu():
    try:
        matmill.matmul([[1.0]], [[1.0]], device=0)
    except RuntimeError as error:
        return str(error)
    return None


@pytest.fixture(scope="session")
def gpu():
    if reason := why_no_gpu():
        pytest.skip(reason)
    return 0


@pytest.fixture(scope="session", params=["cpu", "gpu"])
def device(request):
    """A value for device=."""
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is missing; `make test-all` installs it")


@pytest.fixture
def cuda(gpu, torch):
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    yield torch.cuda
    torch.cuda.synchronize()


@pytest.fixture(scope="session")
def torch_device(torch, device):
    if device != "cpu" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return torch.device("cpu" if device == "cpu" else "cuda:0")


@pytest.fixture
def whole():
    """Makes arrays of small integers, whose products are exact in any order."""
    generator = np.random.default_rng(1)

    def make(*shape, dtype=np.float32):
        values = generator.integers(-2, 3, shape)
        if np.dtype(dtype).kind == "c":
            values = values + 1j * generator.integers(-2, 3, shape)
        return np.asarray(values).astype(dtype)

    return make


@pytest.fixture
def reports(caplog):
    """Lists the reports of the streamed jobs so far."""
    caplog.set_level(logging.INFO, "matmill")
    return lambda: [record.args for record in caplog.records if isinstance(record.args, dict)]


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def hopper(cuda):
    if cuda.get_device_capability() != (9, 0) or os.environ.get("MATMILL_AS_GPU"):
        pytest.skip("only Hopper's kernels are sure to want workspace")
