"""The tables and sentences, on rows whose summaries can be worked out by hand."""

import csv

import pytest
from bench.report import ReportError, jobs, products, provenance, wording
from bench.report.pages import filled
from bench.report.results import Measurement, Results, load
from conftest import ROOT


def results_of(**sections):
    return Results((name, Measurement([], {}, rows)) for name, rows in sections.items())


def products_with(*ratios):
    common = {"type": "f16", "op": "NN", "n": 2, "k": 3, "kernel": "any", "cublas_tflops": 100}
    return [
        common
        | {"group": ("aligned", "drawn")[i % 2], "m": i, "tflops": 100 * x, "ratio": x}
        | {"seconds": 15e-6}
        for i, x in enumerate(ratios)
    ]


def last_column(text):
    return [line.split()[-2] for line in text.splitlines() if line.startswith("|")][2:]


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (wording.digits, 1396.4, "1396"),
        (wording.digits, 99.96, "100"),
        (wording.digits, 0.002349, "0.00235"),
        (wording.ratio, 0.994, "0.99"),
        (wording.ratio, 0.9999, "0.999"),
        (wording.ratio, 1, "1.00"),
        (wording.percent, 199 / 200, "99%"),
        (wording.percent, 0.29, "29%"),
        (wording.duration, 4.7e-6, "4.70 us"),
        (wording.duration, 0.048, "48.0 ms"),
        (wording.memory, 2.98e9, "2.98 GB"),
    ],
)
def test_numbers(write, value, text):
    assert write(value) == text


def test_the_suite_shows_every_row_once_and_the_worst_first():
    results = results_of(suite=products_with(8, 0.9996, 0.25, 1, 16))
    summary = products.suite(results)
    assert "all 5 rows, the ratio has a geometric mean of 2.00 and a median of 1.00" in summary
    assert "under 1.0 in 2 of them. The worst is 0.25, for f16 NN at 2 x 2 x 3" in summary
    assert "| f16 | 5 | 2 | 2.00 | 0.25 | 16.00 |" in summary
    assert last_column(products.suite_losses(results)) == ["0.25", "0.999"]
    assert last_column(products.suite_wins(results)) == ["8.00", "1.00", "16.00"]


def test_random_shapes_count_only_if_they_take_cublas_long():
    halves = products_with(2, 0.9, 4, 0.3, 8, 16)
    doubles = [row | {"type": "f64", "seconds": 1e-3} for row in products_with(0.25, 1)]
    summary, worst = products.random_shapes(results_of(random=halves + doubles)).split("The worst")
    assert "| f64 | 2 | 0.50 | 0.62 | 50% |\n| f16 | 4 | 5.66 | 6.00 | 100% |" in summary
    assert last_column(worst) == ["0.25", "1.00", "2.00", "4.00", "8.00"]


def test_families_of_like_speed_share_a_line():
    ratios = {"slow": 0.5, "halves": 9.4, "counts": 9}
    rows = [{"data": name, "ratio": value} for name, value in ratios.items()]
    assert products.data_families(results_of(data=rows)).splitlines()[2:] == [
        "| `halves`, `counts` | 9.00 to 9.40 |",
        "| `slow` | 0.50 |",
    ]


def test_the_drop_in_meets_the_best_of_nvblas(measured):
    results = load(measured.results)
    assert jobs.drop_in(results).endswith("| 1.00 s | 3.00 s | 3.00 |")
    del results["drop-in"].rows[2:]
    assert jobs.drop_in(results).endswith("| NVBLAS was missing | 1.00 s | | |")


def test_a_second_machine_is_named(measured):
    results = load(measured.results)
    results["disk"].setting["driver"] = "9.9"
    first, second = provenance.machines(results).splitlines()
    assert "driver 1.2.3" in first
    assert second.startswith("For `disk`") and "driver 9.9" in second


def test_only_regions_change():
    page = "before\n<!-- report: suite-losses -->\n{}<!-- end -->\nafter\n"
    results = results_of(suite=products_with(2))
    assert filled(page.format("old\n"), results) == page.format("\nNo row is under 1.0.\n\n")
    assert "`suite` has not been measured" in filled(page.format("old\n"), Results())


@pytest.mark.parametrize(
    ("page", "part"),
    [
        ("<!-- report: sweet -->\n<!-- end -->", "no region 'sweet'"),
        ("<!-- report: gram -->\nprose\n<!-- report: ram -->\n<!-- end -->", "has no `<!-- end"),
    ],
)
def test_bad_marks_are_refused(page, part):
    with pytest.raises(ReportError, match=part):
        filled(page, Results())


def test_the_sizes_complete_the_suite_and_repeat_none_of_it():
    added, known = (
        list(csv.DictReader((ROOT / "bench" / name).read_text().splitlines()))
        for name in ("sizes.csv", "shapes.csv")
    )
    for element in products.TYPES:
        [op] = {row["op"] for row in added if row["type"] == element}
        wanted = {"group": "square", "type": element, "op": op}
        sides = sorted(int(row["m"]) for row in added + known if wanted.items() <= row.items())
        assert sides[:6] == [256, 512, 1024, 2048, 4096, 8192]
        assert sides[6:] in ([], [16384])
