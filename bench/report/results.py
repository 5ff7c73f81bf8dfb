"""The results file: JSON with a row to a line, so that a new measurement is a readable diff."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import ReportError

FORMAT = 1

Row = dict[str, Any]


@dataclass(frozen=True)
class Measurement:
    """One section's figures, and how they came about."""

    commands: list[str]
    setting: Row  # The date, commit, machine and versions.
    rows: list[Row]


class Unmeasured(ReportError):
    """A figure was asked for whose section is not in the results file."""


class Results(dict[str, Measurement]):
    def rows(self, section: str, **wanted: object) -> list[Row]:
        if section not in self:
            raise Unmeasured(f"The section `{section}` has not been measured.")
        return [row for row in self[section].rows if wanted.items() <= row.items()]

    def row(self, section: str, **wanted: object) -> Row:
        found = self.rows(section, **wanted)
        if len(found) != 1:
            raise ReportError(f"the section {section} has {len(found)} rows with {wanted}, not one")
        return found[0]


def load(path: Path) -> Results:
    try:
        content = json.loads(path.read_text())
        if content["format"] != FORMAT:
            raise ReportError(f"{path} has format {content['format']}, but only {FORMAT} is known")
        sections = content["sections"].items()
        return Results((name, Measurement(**fields)) for name, fields in sections)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ReportError(f"{path} is not a results file: {error!r}") from error


def lines_of(items: list[Any]) -> str:
    return "[\n" + ",\n".join(f"    {json.dumps(item)}" for item in items) + "]"


def save(path: Path, results: Results) -> None:
    """Replaces the file in one step, so that an interruption leaves it whole."""
    sections = ",\n".join(
        f"{json.dumps(name)}: {{\n"
        f'  "commands": {lines_of(section.commands)},\n'
        f'  "setting": {json.dumps(section.setting)},\n'
        f'  "rows": {lines_of(section.rows)}}}'
        for name, section in sorted(results.items())
    )
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(f'{{"format": {FORMAT}, "sections": {{\n{sections}\n}}}}\n')
    partial.replace(path)
