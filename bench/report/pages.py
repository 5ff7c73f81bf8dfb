"""Fills the marked regions of the documentation's pages, and leaves all else as it is.

A region is the lines between `<!-- report: NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Callable

from . import ReportError, jobs, products, provenance, workloads
from .headline import headline, unchanged_example
from .results import Results, Unmeasured

PAGES = (
    "README.md",
    *(
        f"docs/performance/{name}.md"
        for name in ("method", "products", "workloads", "programs", "jobs", "search")
    ),
)

REGIONS: dict[str, Callable[[Results], str]] = {
    "headline": headline,
    "unchanged-example": unchanged_example,
    "machines": provenance.machines,
    "commands": provenance.commands,
    "suite": products.suite,
    "suite-losses": products.suite_losses,
    "suite-wins": products.suite_wins,
    "random": products.random_shapes,
    "strict": products.strict,
    "data": products.data_families,
    "workloads": workloads.summary,
    "each-pair": workloads.each_pair,
    "host-time": products.host_time,
    "gram": jobs.gram,
    "top-k": jobs.top_k,
    "multiply": jobs.multiply,
    "generated": jobs.generated,
    "ram": jobs.in_ram,
    "disk": jobs.on_disk,
    "sharing": jobs.sharing,
    "python": jobs.python,
    "drop-in": jobs.drop_in,
    "unchanged": jobs.unchanged,
}

# It stops at the next region's start, so that a lost end cannot swallow the prose between them.
REGION = re.compile(r"(?s)<!-- report: (\S+) -->(?:(?!<!-- report:).)*?<!-- end -->")


def filled(page: str, results: Results) -> str:
    def region(match: re.Match[str]) -> str:
        name = match[1]
        if name not in REGIONS:
            raise ReportError(f"there is no region {name!r}; there are {', '.join(REGIONS)}")
        try:
            text = REGIONS[name](results)
        except Unmeasured as absence:
            text = str(absence)
        return f"<!-- report: {name} -->\n\n{text}\n\n<!-- end -->"

    text, count = REGION.subn(region, page)
    if count != page.count("<!-- report:"):
        raise ReportError("a region has no `<!-- end -->`")
    return text
