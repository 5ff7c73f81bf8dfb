"""The manual's pages, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT / "docs").with_suffix("")): path.read_text()
    for path in sorted((ROOT / "docs").rglob("*.md"))
    if path.parent.name != "internals"
}


def blocks(text, *languages):
    """The language and the text of each fenced block in one of these languages."""
    found = re.findall(r"(?ms)^```(\S*)\n(.*?)^```$", text)
    return [(language, code) for language, code in found if language in languages]
