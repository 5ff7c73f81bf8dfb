"""Parquet files with many row groups, or with tall ones, and the walk over their footers."""

import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import matmill
from matmill._sources import footers

arrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")

A = np.random.default_rng(1).integers(-9, 9, (20_011, 41)).astype(np.float32)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_sections(monkeypatch):
    monkeypatch.setattr(footers, "_SECTION_BYTES", 700)
    monkeypatch.setattr(footers, "_WINDOW_BYTES", 500)


def table_of(matrix):
    return arrow.table({f"x{j}": column for j, column in enumerate(matrix.T)})


def save_mixed(**options):
    """With long names and statistics, nested columns, and an empty row group."""
    numbers = np.arange(40)
    table = arrow.table(
        {
            "n": numbers,
            "long" * 40: numbers / 7,
            "text": ["\x19\x1c\0" * i * 3 for i in numbers],
            "lists": [[i, None] for i in numbers],
            "record": [{"on": bool(i % 2)} for i in numbers],
        }
    )
    with parquet.ParquetWriter("a.parquet", table.schema, **options) as writer:
        writer.write_table(table[:25], row_group_size=3)
        writer.write_table(table[:0])
        writer.write_table(table[25:], row_group_size=2)


def groups_of(metadata):
    return [metadata.row_group(i) for i in range(metadata.num_row_groups)]


@pytest.mark.parametrize(
    "options",
    [{}, {"version": "1.0"}, {"write_statistics": False}, {"write_page_index": True}],
    ids=str,
)
def test_the_sections_are_the_footer(small_sections, options):
    save_mixed(**options)
    whole, footer = parquet.read_metadata("a.parquet"), footers.Footer("a.parquet")
    parts = [
        parquet.read_metadata(arrow.BufferReader(footer.file_with(x))) for x in footer.sections
    ]
    assert len(parts) > 3
    assert all(x.schema == whole.schema and x.metadata == whole.metadata for x in parts)
    assert [group for part in parts for group in groups_of(part)] == groups_of(whole)
    assert list(np.diff(footer.starts)) == [group.num_rows for group in groups_of(whole)]
    np.testing.assert_array_equal(matmill.open("a.parquet:n"), np.arange(40)[:, None])


def damaged(data, generator):
    data = bytearray(data)
    size = int.from_bytes(data[-8:-4], "little")
    for _ in range(generator.randint(1, 3)):
        at, length = -1 - generator.randrange(size + 8), generator.choice([1, 1, 1, 2, 12, 80])
        length = min(length, -at)
        byte = bytes([generator.choice([0, 0x19, 0x1B, 0x1C, 0xFC, 0xFF])])
        new = generator.choice([byte * length, generator.randbytes(length)])
        data[len(data) + at : len(data) + at + length] = new
    return data


def test_a_damaged_footer_is_cut_alike_with_and_without_the_short_cut(
    small_sections, monkeypatch, rounds=300
):
    def walk():
        try:
            footer = footers.Footer("a.parquet")
        except ValueError as error:
            assert "a.parquet" in str(error)
            return str(error)
        return footer.starts, footer.sections

    save_mixed()
    sound, generator, refused = Path("a.parquet").read_bytes(), random.Random(1), 0
    for _ in range(rounds):
        Path("a.parquet").write_bytes(damaged(sound, generator))
        found = walk()
        with monkeypatch.context() as patch:
            patch.setattr(footers, "_usual_struct", lambda: re.compile(b"(?!)"))
            assert walk() == found
        refused += isinstance(found, str)
    assert 0 < refused < rounds


@pytest.mark.parametrize(
    ("footer", "reason"),
    [
        (b"\0", "no list of row groups"),
        (b"\x1c" * 200, "nested too deeply"),
        (b"\x19\xf3" + b"\xff" * 8 + b"\x7f\0\0", "ends within a value"),
        (b"\x49\x1c\x36\x01\0\0", "no valid number of rows"),
    ],
)
def test_what_is_wrong_with_a_footer_is_named(footer, reason):
    size = len(footer).to_bytes(4, "little")
    Path("a.parquet").write_bytes(b"PAR1\x15" + footer + size + b"PAR1")
    with pytest.raises(ValueError, match=f"footer of .*a.parquet is damaged: .*{reason}"):
        matmill.open("a.parquet")
    Path("a.parquet").write_bytes(b"PAR1\x15" + footer)
    with pytest.raises(ValueError, match="cut short"):
        matmill.open("a.parquet")


def test_a_file_with_no_row_groups():
    parquet.ParquetWriter("a.parquet", table_of(A).schema).close()
    assert matmill.open("a.parquet").shape == (0, 41)


def test_a_null_in_the_last_section_makes_integers_floats(small_sections):
    parquet.write_table(arrow.table({"n": [*range(99), None]}), "a.parquet", row_group_size=2)
    np.testing.assert_array_equal(matmill.open("a.parquet"), np.c_[[*range(99), np.nan]])


@pytest.mark.parametrize("budget", ["1MB", "8MB", "64MB"])
@pytest.mark.parametrize("group_rows", [97, 7001, None])
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_row_groups_of_any_height(dtype, group_rows, budget):
    parquet.write_table(table_of(A.astype(dtype)), "a.parquet", row_group_size=group_rows)
    matrix, options = matmill.open("a.parquet"), {"host_memory": budget, "device": "cpu"}
    np.testing.assert_array_equal(matmill.matmul(matrix, A[:41, :3], **options), A @ A[:41, :3])
    part = A[33:-5, 3:30]
    found = matmill.gram(matrix[33:-5, 3:30], transpose_a=True, **options)
    np.testing.assert_array_equal(found, part.T @ part)


def test_two_threads_unpack_a_tall_row_group_in_several_batches():
    tall = np.tile(A[:, :9], (40, 1))
    parquet.write_table(table_of(tall), "a.parquet")
    order = [8, 0, 3, 3, 1, 2, 7]
    operand = "a.parquet:" + ",".join(f"x{j}" for j in order)
    found = matmill.matmul(operand, A[:7, :2], host_memory="100MB", device="cpu")
    np.testing.assert_array_equal(found, tall[:, order] @ A[:7, :2])


GAIN = """
import numpy as np, pandas, pyarrow.parquet, matmill
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
before = peak()
matmill.matmul("a.parquet", np.ones(205, "f4"), host_memory="64MB", device="cpu")
print(peak() - before)
"""


def test_ten_times_the_row_groups_take_no_more_memory():
    """pyarrow would hold 100 MB for the larger footer."""
    pytest.importorskip("pandas")
    gains = []
    for groups in 50, 500:
        table = table_of(np.tile(A[: 2 * groups], 5))
        parquet.write_table(table, "a.parquet", row_group_size=2)
        gains.append(int(subprocess.check_output([sys.executable, "-c", GAIN])))
    assert gains[1] < min(gains[0] + 15_000_000, 64_000_000)
