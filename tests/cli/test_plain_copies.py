"""Inputs that are compressed, in another encoding, or in a pipe."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io

A = np.arange(60_000.0).reshape(-1, 3)
TABLE = "Straße;Größe €;Höhe\r\nKöln;1,5;2\r\nZürich;3;4\r\n"


def test_gzip(matmill):
    np.savetxt("a.csv.gz", A, delimiter=",")
    with gzip.open("a.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, A)
    Path("parts.gz").write_bytes(gzip.compress(b"1 2\n") + gzip.compress(b"3 4\n"))
    for name in "a.csv.gz", "a.mtx.gz":
        np.testing.assert_array_equal(matmill.read(name), A)
    np.testing.assert_array_equal(matmill.read("parts.gz"), [[1, 2], [3, 4]])
    whole = Path("a.csv.gz").read_bytes()
    for damaged in whole[: len(whole) // 2], whole[:-8] + bytes(8), whole + whole[1:]:
        Path("b.csv.gz").write_bytes(damaged)
        matmill.refuses("info b.csv.gz", "b.csv.gz cannot be read as gzip")


def test_many_compressed_shards(matmill):
    for index, part in enumerate(np.split(A, 40)):
        np.savetxt(f"part{index}.tsv.gz", part, delimiter="\t")
    np.testing.assert_array_equal(matmill.read("rows:part*.tsv.gz"), A)


def test_the_original_is_no_output(matmill):
    Path("a.csv").write_bytes("1,2\n3,4\n".encode("utf-16"))
    matmill.refuses("gram a.csv:encoding=utf-16 -o a.csv", "same file")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16le", "utf-32", "cp1252", "macintosh"])
def test_text_in_a_named_encoding(matmill, encoding):
    table = TABLE.replace("€", "") + "Genève;5;6\r\n" * 9000
    Path("a.csv").write_bytes(table.encode(encoding))
    lines = matmill(f"gram a.csv:encoding={encoding},rows=0:2 --top-k 1").stdout.splitlines()
    assert lines[1:] == ["0,1,12.5,Köln,Zürich", "1,0,12.5,Zürich,Köln"]
    assert matmill.read(f"a.csv:encoding={encoding}").shape == (9002, 2)


def test_numbers_need_no_decoding(matmill):
    Path("a.csv").write_bytes(TABLE.encode("cp1252"))
    np.testing.assert_array_equal(matmill.read("a.csv"), [[1.5, 2], [3, 4]])
    done = matmill("gram a.csv --top-k 1")
    assert "a.csv:encoding=NAME" in done.stderr
    assert done.stdout.splitlines()[1] == r"0,1,12.5,K\xf6ln,Z\xfcrich"


def test_a_wrong_encoding_is_refused(matmill):
    Path("a.csv").write_bytes(TABLE.encode("cp1252"))
    matmill.refuses("info a.csv:encoding=utf-8", "not utf-8 text at byte 4")
    matmill.refuses("info a.csv:encoding=klingon", "iconv -l")


def test_pipes(matmill):
    text = "".join(f"{x},{y},{z}\n" for x, y, z in A)
    matmill("convert /dev/stdin:header=no c.npy", input=text)
    np.testing.assert_array_equal(np.load("c.npy"), A)
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(b"1,2\n3,4\n"))
    os.close(writing)
    matmill(f"gram /dev/fd/{reading} -o c.npy", pass_fds=[reading])
    os.close(reading)
    np.testing.assert_array_equal(np.load("c.npy"), [[5, 11], [11, 25]])
    matmill.refuses("info /dev/stdin", "empty", input="")
