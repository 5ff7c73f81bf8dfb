"""The committed pages and plots are those of the committed results. `make report` mends them."""

from xml.etree import ElementTree

import pytest
from bench.report import PUBLISHED
from bench.report.pages import PAGES, REGION, REGIONS, filled
from bench.report.results import load
from conftest import ROOT


@pytest.mark.parametrize("page", PAGES)
def test_the_tables_are_up_to_date(page):
    text = (ROOT / page).read_text()
    assert text == filled(text, load(PUBLISHED))


def test_each_region_stands_once():
    found = [name for page in PAGES for name in REGION.findall((ROOT / page).read_text())]
    assert sorted(found) == sorted(REGIONS)


def test_the_plots_are_up_to_date():
    """By their words and numbers, since another matplotlib may place them differently."""
    pytest.importorskip("matplotlib")
    from bench.report.plots import PLOTS
    from bench.report.style import svg

    def words(text):
        return "".join(ElementTree.fromstring(text).itertext()).split()

    for name, draw in PLOTS.items():
        committed = (ROOT / f"docs/plots/{name}.svg").read_text()
        assert words(committed) == words(svg(draw, load(PUBLISHED))), name
