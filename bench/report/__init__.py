"""Measures matmill into a results file, and renders the documentation's figures from that file."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PUBLISHED = ROOT / "bench/results/h100.json"


class ReportError(Exception):
    """A failure whose message says all that the user needs."""
