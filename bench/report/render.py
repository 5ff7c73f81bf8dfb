"""Writes the pages and plots that a results file gives."""

import sys
from contextlib import suppress
from pathlib import Path

from . import ReportError
from .pages import PAGES, filled
from .plots import PLOTS
from .results import Unmeasured, load
from .sections import SECTIONS
from .style import svg


def render(source: Path, root: Path) -> None:
    """Makes everything before it writes anything, so that a failure changes no file."""
    results = load(source)
    if absent := [name for name in SECTIONS if name not in results]:
        print(f"report: {source} lacks the sections {', '.join(absent)}", file=sys.stderr)
    texts = {}
    for page in PAGES:
        try:
            texts[root / page] = filled((root / page).read_text(), results)
        except ReportError as error:
            raise ReportError(f"{page}: {error}") from error
    plots = {name: root / f"docs/plots/{name}.svg" for name in PLOTS}
    for name, draw in PLOTS.items():
        with suppress(Unmeasured):
            texts[plots[name]] = svg(draw, results)
    for path in set(plots.values()) - set(texts):
        path.unlink(missing_ok=True)  # It would show other results.
    for path, text in texts.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
