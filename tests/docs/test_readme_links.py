"""The README is no page of the site, so `make docs` does not check its links."""

import re

import pytest
from manual import ROOT

LINKS = sorted(set(re.findall(r"\]\((?!http)(\S+?)\)", (ROOT / "README.md").read_text())))


@pytest.mark.parametrize("link", LINKS)
def test_link(link):
    path, _, anchor = link.partition("#")
    assert (ROOT / path).exists()
    if anchor:
        headings = re.findall(r"(?m)^#+ (.*)", (ROOT / path).read_text().lower())
        assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
