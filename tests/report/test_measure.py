"""python -m bench.report measure."""

import json
import re
import shlex
import subprocess
from datetime import date

import pytest
from bench.report import jobs
from bench.report.results import load
from bench.report.sections import SECTIONS
from conftest import REAL_BIN, STAND_IN


def test_every_section_says_how_it_came_about(measured):
    sections = measured.sections()
    assert set(sections) == set(SECTIONS)
    expected = {"gpu": "Stand-in GPU", "driver": "1.2.3", "cuda": "4.5", "cublas": "6.7.8"}
    for name, section in sections.items():
        setting = section["setting"]
        assert setting.items() >= (expected | {"commit": "abc1234"}).items()
        assert (date.today() - date.fromisoformat(setting["date"])).days <= 1
        assert setting.get("pytorch") == ("9.10" if SECTIONS[name].pytorch else None)
        assert re.search(rf"(?m)^{name}: {len(section['rows'])} rows in \S+ s$", measured.printed)
    command = sections["random"]["commands"][0]
    assert re.fullmatch(r"build/bin/matmill bench --random 400 .* --seed \d+ .*", command)
    assert [row["precision"] for row in sections["errors"]["rows"]] == ["strict"] * 2


def test_the_file_has_a_row_to_a_line_and_no_local_path(measured):
    text = measured.results.read_text()
    lines = {line.strip().rstrip("]},") for line in text.splitlines()}
    for section in measured.sections().values():
        assert {json.dumps(row).rstrip("]},") for row in section["rows"]} <= lines
    assert str(measured.directory) not in text
    assert {path.name for path in measured.directory.iterdir()} == {"a build", "results.json"}


def commits(report):
    return {name: section["setting"]["commit"] for name, section in report.sections().items()}


def test_measuring_again_replaces_only_that_section(report):
    report.measure("gram", "ladder", commit="old")
    before = report.sections()
    report.measure("gram", commit="new")
    assert commits(report) == {"gram": "new", "ladder": "old"}
    assert report.sections()["ladder"] == before["ladder"]
    assert report.sections()["gram"]["rows"] == before["gram"]["rows"]


def test_a_failing_section_keeps_its_figures_and_the_others_go_on(report):
    report.measure("ladder", commit="old")
    done = report.measure("ladder", "gram", commit="new", status=1, FAIL="--type bf16")
    assert commits(report) == {"gram": "new", "ladder": "old"}
    assert re.search(r"ladder: failed .*--type bf16.* status 1\n +the card fell out", done.stderr)


def test_a_missing_program_fails_only_its_sections(report):
    (report.bin / "matmill-streaming").unlink()
    assert "matmill-streaming" in report.measure("gram", "errors", status=1).stderr
    assert list(report.sections()) == ["errors"]


def test_a_stopped_run_keeps_the_sections_that_ended_and_no_scratch(report):
    report.measure("gram", "ladder", "--raw", "raw", status=130, STOP="--type bf16")
    assert {path.name for path in report.directory.iterdir()} == {"a build", "raw", "results.json"}
    assert list(report.sections()) == ["gram"]
    done = report("measure", "--from-raw", "raw", status=1)
    assert "stopped in command 2 of 2" in done.stderr
    assert list(report.sections()) == ["gram"]


def test_raw_output_gives_the_same_file_with_no_programs(report):
    report.measure("random", "multiply", "--raw", "raw")
    first = report.results.read_text()
    for path in [report.results, *report.bin.iterdir()]:
        path.unlink()
    report("measure", "--from-raw", "raw")
    assert report.results.read_text() == first


@pytest.mark.parametrize(
    ("printed", "part"),
    [("", "has no rows"), ('{"job": ', "is not JSON"), ('{"job": "disk"}', "has no seconds")],
)
def test_output_that_is_no_measurement_is_refused_but_kept(report, printed, part):
    report.install("matmill-streaming", f"echo '{printed}'")
    assert part in report.measure("disk", "--raw", "raw", status=1).stderr
    assert not report.results.exists()
    assert (report.directory / "raw/disk.0.out").read_text() == f"{printed}\n"


@pytest.mark.parametrize(
    ("content", "part"), [("[]", "not a results file"), ('{"format": 99}', "has format 99")]
)
def test_another_file_is_not_overwritten(report, content, part):
    report.results.write_text(content)
    assert part in report.measure("gram", status=1).stderr
    assert report.results.read_text() == content


def test_an_unknown_section_is_named_before_any_runs(report):
    assert "'grams'" in report.measure("gram", "grams", status=1).stderr
    assert not report.results.exists()


def test_a_machine_that_cannot_run_kernels_is_refused(report):
    done = report("measure", "--bin", REAL_BIN, "--commit", "x", status=1, CUDA_VISIBLE_DEVICES="")
    assert "needs a GPU" in done.stderr


@pytest.fixture
def on_cpu(report):
    """The real programs, on small jobs. Only the description of the GPU is made up."""
    start = f"export CUDA_VISIBLE_DEVICES=; exec {shlex.quote(str(REAL_BIN))}"
    report.install(
        "matmill",
        f'[[ $1 == info ]] && exec {STAND_IN} matmill "$@"\n'
        f"{start}/matmill $(sed -E 's/8192|100000/64/g; s/device 0/device cpu/' <<<$*)",
    )
    report.install(
        "matmill-streaming",
        f'{start}/matmill-streaming "${{@/46416/50}}" --device cpu --scale .001',
    )
    return report


def test_real_jobs_are_read(on_cpu):
    on_cpu.measure("multiply", "generated")
    sections = on_cpu.sections()
    assert [row["m"] for row in sections["generated"]["rows"]] == [50, 100]
    plain, _, verified = sections["multiply"]["rows"]
    assert plain["process_seconds"] > plain["seconds"] > 0
    assert (verified["flags"], verified["verified"]) == ("--verify", True)
    stored = load(on_cpu.results)
    assert "| 100 x 100 x 100 |" in jobs.generated(stored)
    assert "`--verify`, which passed" in jobs.multiply(stored)
    versions = json.loads(subprocess.check_output([REAL_BIN / "matmill", "bench", "--versions"]))
    assert sections["multiply"]["setting"].items() >= versions.items()
    for name, pattern in {"cuda": r"1\d\.\d", "cublas": r"1\d\.\d+\.\d+"}.items():
        assert versions[name] is None or re.fullmatch(pattern, versions[name])


def test_real_rates_with_no_opponent_are_refused(on_cpu):
    done = on_cpu.measure("errors", status=1)
    assert "has no cublas_tflops, ratio, cublas_error" in done.stderr
