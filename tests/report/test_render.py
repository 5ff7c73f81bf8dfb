"""python -m bench.report render."""

import shutil
from xml.etree import ElementTree

import pytest
from bench.report import results
from bench.report.pages import PAGES, REGIONS

pytest.importorskip("matplotlib")


@pytest.fixture
def site(report, measured):
    """Pages with every region, beside results with every section."""
    shutil.copy(measured.results, report.results)
    (report.directory / "docs/performance").mkdir(parents=True)
    marks = "".join(f"<!-- report: {name} -->\n<!-- end -->\n" for name in REGIONS)
    for page in PAGES:
        (report.directory / page).write_text(marks)
    return report


def files(site):
    paths = [*site.directory.rglob("*.md"), *site.directory.rglob("*.svg")]
    return {path.name: path.read_text() for path in paths}


def rendered(site, **options):
    site("render", "--root", ".", **options)
    return files(site)


def test_everything_is_drawn_and_again_the_same(site):
    stored = results.load(site.results)
    stored.row("sizes", type="c64", m=512)["ratio"] = 0.123
    results.save(site.results, stored)
    first = rendered(site)
    assert "not been measured" not in first["products.md"]
    assert "Stand-in GPU (700 W)" in first["products.md"]

    labels = {"sizes": "e4m3, TN", "errors": "strict", "ladder": "naive", "random": "aligned sizes"}
    for name, label in labels.items():
        assert label in ElementTree.fromstring(first[f"{name}.svg"]).itertext()
        assert len(first[f"{name}.svg"]) < 100_000
    [loss] = [
        node for node in ElementTree.fromstring(first["sizes.svg"]).iter() if node.text == "0.12"
    ]
    assert "fill: #dd4b39" in loss.get("style")

    (site.directory / "matplotlibrc").write_text("lines.linewidth: 9\n")
    assert rendered(site) == first


def test_a_section_that_is_gone_leaves_no_figures_behind(site):
    before = rendered(site)
    stored = results.load(site.results)
    del stored["random"]
    results.save(site.results, stored)
    assert "lacks the sections random" in site("render", "--root", ".").stderr
    after = files(site)
    assert set(before) - set(after) == {"random.svg"}
    assert "random shapes" in before["README.md"]
    assert "random shapes" not in after["README.md"]


def test_a_failure_changes_no_file(site):
    (site.directory / PAGES[-1]).write_text("<!-- report: suite -->\n")
    before = files(site)
    assert rendered(site, status=1) == before
