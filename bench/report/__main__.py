"""The command line: python -m bench.report, from the checkout's root."""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from . import PUBLISHED, ROOT, ReportError
from .machine import Machine, checked_out_commit
from .measure import measure
from .run import record_path
from .sections import SECTIONS


def measure_sections(options: argparse.Namespace) -> None:
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        raise ReportError(f"there is no section {unknown[0]!r}; there are {', '.join(SECTIONS)}")
    if options.from_raw:
        kept = [name for name in SECTIONS if record_path(options.from_raw, name).exists()]
        if not kept:
            raise ReportError(f"{options.from_raw} holds no section's raw output")
        failed = measure(options.sections or kept, options.results, options.from_raw, None)
    else:
        # Not resolved: a link is what places a Python in its virtual environment.
        python = os.path.abspath(options.python) if os.sep in options.python else options.python
        commit = options.commit or checked_out_commit()
        machine = Machine(options.bin.resolve(), python, options.scratch.resolve(), commit)
        print(", ".join(f"{key} {value}" for key, value in machine.description.items()), flush=True)
        with tempfile.TemporaryDirectory() as temporary:
            raw = options.raw or Path(temporary)
            raw.mkdir(parents=True, exist_ok=True)
            failed = measure(options.sections or list(SECTIONS), options.results, raw, machine)
    if failed:
        raise ReportError(f"these failed, and keep any figures they had: {', '.join(failed)}")


def add_measure(verb: argparse.ArgumentParser) -> None:
    add = verb.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)} (default: all)")
    add("--results", type=Path, required=True, metavar="FILE", help="its other sections are kept")
    add("--bin", type=Path, default=ROOT / "build/bin", metavar="DIR", help="a build's programs")
    add("--commit", metavar="REV", help="what they were built from (default: ask git)")
    add("--python", default=sys.executable, help="one with PyTorch (default: this one)")
    add("--scratch", type=Path, default=Path(), metavar="DIR", help="for the 52 GB of `disk`")
    raw = verb.add_mutually_exclusive_group().add_argument
    raw("--raw", type=Path, metavar="DIR", help="keep what the programs print here")
    raw("--from-raw", type=Path, metavar="DIR", help="run nothing, and read what --raw kept")
    verb.set_defaults(act=measure_sections)


def render_pages(options: argparse.Namespace) -> None:
    from .render import render  # It needs matplotlib, which a measuring machine may lack.

    render(options.results, options.root)


def add_render(verb: argparse.ArgumentParser) -> None:
    add = verb.add_argument
    add(
        "--results", type=Path, default=PUBLISHED, metavar="FILE", help="default: the published one"
    )
    add("--root", type=Path, default=ROOT, metavar="DIR", help="where README.md and docs/ are")
    verb.set_defaults(act=render_pages)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report")
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    add_measure(verbs.add_parser("measure", help="run benchmarks on a GPU, into a results file"))
    add_render(verbs.add_parser("render", help="rewrite the documentation's tables and plots"))
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that scratch files are removed.
    try:
        options.act(options)
    except KeyboardInterrupt:
        sys.exit(130)
    except (ReportError, OSError) as error:
        sys.exit(f"report: {error}")


if __name__ == "__main__":
    main()
