"""Turns a section's raw output into its measurement."""

import json
from pathlib import Path

from . import ReportError
from .results import Measurement, Row
from .run import output_path, record_path
from .sections import SECTIONS


def rounded(number: str | float) -> float:
    """To more digits than a timing repeats, and few enough to read."""
    return float(f"{float(number):.5g}")


def rows_of(output: Path, needs: tuple[str, ...]) -> list[Row]:
    """Passes over lines that are not objects: a library may print among a program's rows."""
    rows = []
    for number, line in enumerate(output.read_text(errors="replace").splitlines(), 1):
        if not line.startswith("{"):
            continue
        try:
            row = json.loads(line, parse_float=rounded)
        except ValueError as error:
            raise ReportError(f"line {number} of {output.name} is not JSON: {error}") from error
        if lacking := [key for key in needs if row.get(key) is None]:
            raise ReportError(f"line {number} of {output.name} has no {', '.join(lacking)}")
        rows.append(row)
    if not rows:
        raise ReportError(f"{output.name} has no rows")
    return rows


def parse(name: str, raw: Path) -> Measurement:
    section = SECTIONS[name]
    record = json.loads(record_path(raw, name).read_text())
    rows = []
    for index, command in enumerate(section.commands):
        if index == len(record["ended"]):
            raise ReportError(f"it was stopped in command {index + 1} of {len(section.commands)}")
        ended = record["ended"][index]
        if ended["status"] != 0:
            said = output_path(raw, name, index, "err").read_text(errors="replace").splitlines()
            failure = f"`{ended['command']}` ended with status {ended['status']}"
            raise ReportError("\n  ".join([failure, *said[-5:]]))
        timing = {"process_seconds": rounded(ended["seconds"])} if section.whole_process else {}
        printed = rows_of(output_path(raw, name, index, "out"), section.needs)
        rows += [command.labels | row | timing for row in printed]
    return Measurement([ended["command"] for ended in record["ended"]], record["setting"], rows)
