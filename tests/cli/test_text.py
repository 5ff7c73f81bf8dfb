"""Delimited text and Matrix Market, as programs and people save them."""

import json
import os
import re
from pathlib import Path
from random import Random

import numpy as np
import pytest

pd = pytest.importorskip("pandas")
scipy = pytest.importorskip("scipy")

A = np.random.default_rng(1).normal(size=(4, 3)) * [1, 1e-9, 1e20]
PLAIN = [[1.5, -2, 3000], [4, 5.25, 6]]
NAN = float("nan")


def store(text, path="a.csv"):
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    "options", [{}, {"delimiter": ","}, {"delimiter": "\t", "header": "x y z", "footer": "end"}]
)
@pytest.mark.parametrize("array", [A, A[:, :1], A[:1], A + 1j * A[::-1]])
def test_reads_numpy(matmill, array, options):
    np.savetxt("a.txt", array, **options)
    np.testing.assert_array_equal(matmill.read("a.txt"), array, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": "\t"},
        {"sep": " "},
        {"sep": ";", "decimal": ","},
        {"decimal": ","},
        {"quoting": 1},
    ],
)
def test_reads_pandas(matmill, options):
    named = pd.DataFrame(A, ["a", "b, c", 'd "e"', "f\ng"], ["x", "y y", "z"])
    for frame, more in [
        (pd.DataFrame(A), {}),
        (named, {}),
        (named, {"index_label": "name"}),
        (named, {"index": False, "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        (named, {"header": False}),
    ]:
        frame.to_csv("a.csv", **options, **more)
        np.testing.assert_array_equal(matmill.read("a.csv"), A, err_msg=Path("a.csv").read_text())


@pytest.mark.parametrize(
    ("delimiter", "decimal"), [(",", "."), (" ", "."), (", ", "."), (";", ",")]
)
def test_numbers_of_every_length_are_rounded_correctly(matmill, delimiter, decimal):
    random = Random(1)

    def number():
        whole, fraction = (
            "".join(random.choices("0123456789", k=random.randint(0, 9))) for _ in "wf"
        )
        end = random.choice(["", "." + fraction, "." + fraction, "e-3"]) if whole else ".5"
        return random.choice(["", "-"]) + whole + end

    cells = [[number() for _ in range(199)] for _ in range(200)]
    store("".join(f"r{delimiter}{delimiter.join(row)}\n" for row in cells).replace(".", decimal))
    wanted = np.array([[float(cell) for cell in row] for row in cells])
    np.testing.assert_array_equal(matmill.read("a.csv").view("u8"), wanted.view("u8"))


@pytest.mark.parametrize("delimiter", [",", "\t", ", ", "   "])
@pytest.mark.parametrize("width", [1, 7, 32, 33, 150])
def test_runs_of_short_cells_end_wherever_another_comes(matmill, delimiter, width):
    random = Random(width)
    kinds = ["0 1 2 9", "0 1 2 9 10 007 9999", "1 12345 -3 99999999", "-0.1 2.5 .5 7. 1234.567"]
    rare = ["NA", "1e3", "+4", "-0", "123456789", "-12345678.1234567", "1.123456789"]
    cells = [
        [
            random.choice(rare if random.random() < 0.01 else kinds[i % 4].split())
            for _ in range(width)
        ]
        for i in range(40_000 // width)
    ]
    store("\n".join(delimiter.join(row) for row in cells))
    wanted = np.array([[float(cell.replace("NA", "nan")) for cell in row] for row in cells])
    np.testing.assert_array_equal(matmill.read("a.csv:header=no").view("u8"), wanted.view("u8"))


@pytest.mark.parametrize("cell", ["-", ".", ":", "1:", "1.2.", "1-2", "--1", "é", "1234567.8.9"])
def test_a_near_number_among_short_cells_is_named(matmill, cell):
    store(("1," * 99 + "1\n") * 3 + "1," * 40 + cell + ",1" * 59)
    matmill.refuses("info a.csv", "line 4, column 41")


@pytest.mark.parametrize(
    "later",
    [
        ["-126", "127", "NA", "-0"],
        ["-127", "-32767", "-2147483647"],
        ["-128", "-32768", "-2147483648"],
        ["128", "32768", "2147483648"],
        ["0.5", "0.25", "-0.0", "1.0625", "0.1234567"],
        ["300", "0.000001"],
        ["-nan"],
        ["inf"],
    ],
)
@pytest.mark.parametrize("first", ["2", "-1.3"])
def test_short_numbers_keep_their_bits_whatever_follows(matmill, first, later):
    """They are stored in few bytes, until a number comes that needs more."""
    cells = np.random.default_rng(1).choice(["0", "1", first], (180 * (len(later) + 1), 101))
    cells = cells.astype(object)
    cells[5, 3:5] = "NA", "-0"
    cells[300::180, 50] = later
    store("".join(",".join(row) + "\n" for row in cells))
    wanted = np.vectorize(lambda cell: float(cell.replace("NA", "nan")))(cells)
    np.testing.assert_array_equal(matmill.read("a.csv").view("u8"), wanted.view("u8"))


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("1.5,-2,3000\n4,5.25,6\n\n", ""),
        ("1.5,-2,3000\r4,5.25,6", ""),
        (" 1.5 , -2 , +3e3 \r\n 4. , 5.25 , 6 \r\n", ""),
        ("  1.5D0  -2.0d+00\t 3D3\n  4 5.25 6  \n", ""),
        ("1,5;\u22122;3.000\n4;5,25;6\n", ""),
        ("1,5 -2 3000\n4 5,25 6\n", ""),
        ("1,5;-2;3\u00a0000\n4;5,25;6\n", ""),
        ("1,500;-2;3\u202f000\n4;5,250;6\n", ""),
        ('1.5,-2,"3,000.00"\n4,5.25,6\n', ""),
        ('"1,5",-2,3000\n4,"5,25",6\n', ""),
        ("# Created by Octave\n# type: matrix\n 1.5 -2 3000\n 4 5.25 6\n", "2 comments"),
        ("1.5|-2|3000\n4|5.25|6\n", ""),
        ("1.5,-2,3000,\n4,5.25,6,\n", "1 empty column"),
        ("Title,,,\n,,,\n,a,b,c\n,1.5,-2,3000\n,4,5.25,6\n", "1 empty column"),
        ("Run 5 of 2024\n\nx,y,z\n1.5,-2,3000\n4,5.25,6\n", 'from line 1: "Run 5 of 2024"'),
        ("sep=;\nx;y;z\n1,5;-2;3000\n4;5,25;6\n", "line 2 as the header"),
        ("1.5,-2,3000\n \n\n4,5.25,6\n", "2 blank rows, from line 2"),
        ("a,1.5,-2,3000\n,,,\nb,4,5.25,6\n", "1 blank row, from line 2"),
        ("x,y,z\n1.5,-2,3000\n4,5.25,6\n,,\nSource: a survey,,\n", "below the table"),
        ("x,,y,z\n1.5,,-2,3000\n4,,5.25,6\n", "1 empty column"),
        ("1,5;-2;3 000\n4;5,25;6\n", ""),
        ("# a remark\nx,y,z\n1.5,-2,3000\n4,5.25,6\n", 'line 1: "# a remark"'),
        ("1.5,-2,3000\n% 7,8,9\n4,5.25,6\n", '1 comment, from line 2: "% 7,8,9"'),
        ("Title,,\n,,\n1.5,-2,3000\n4,5.25,6\n", "above the table"),
        ("a,1.5,-2,3000\nb,4,5.25,6\n,,,\nSource: a survey,,,\n", "below the table"),
        ("a,1.5,-2,3000\n# so, in, four, parts\nb,4,5.25,6\n", "1 comment"),
        ("a,1.5,-2,3000\n# 7,8\nb,4,5.25,6\n", "1 comment"),
        ("a 1.5 -2 3000\n# just three words\nb 4 5.25 6\n", "1 comment"),
        ("1.5,-2,3000\n# it's 5\" wide\n4,5.25,6\n", "1 comment, from line 2"),
        ("1.5,-2,3000\n4,5.25,6\nSource: a survey,,\n", "below the table, from line 3"),
        ('"V1" "V2" "V3"\n"1" 1.5 -2 3000\n"2" 4 5.25 6\n', "row labels"),
        ('"","V1","V2","V3"\n"1",1.5,-2,3000\n"2",4,5.25,6\n', "row labels"),
        ("Site 1\t1.5\t-2\t3000\nSite 2\t4\t5.25\t6\n", 'such as "Site 1"'),
        ("2024-01-01,1.5,-2,3000\n2024-01-02,4,5.25,6\n", "row labels"),
        (",2019,2020,2021\né,1.5,-2,3000\nb,4,5.25,6\n", "line 1 as the header"),
    ],
)
def test_every_dress_gives_the_same_numbers(matmill, text, note):
    store(text)
    said = matmill("convert a.csv c.npy").stderr.splitlines()[:-1]
    np.testing.assert_array_equal(np.load("c.npy"), PLAIN)
    assert any(note in line for line in said) if note else not said
    assert not matmill("convert a.csv c.npy --quiet").stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NA,NA\n1,\n#N/A,nan\n-Inf,TRUE\n", [[NAN, NAN], [1, NAN], [NAN, NAN], [-np.inf, 1]]),
        (",x,y\na,,\nb,1,2\nc,,\n", [[NAN, NAN], [1, 2], [NAN, NAN]]),
        ("x,y\n1,\n2,\n", [[1, NAN], [2, NAN]]),
        ('x\n""\n1.5\n', [[NAN], [1.5]]),
        ("1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("7,\n" * 1500 + "7,8\n", [[7, NAN]] * 1500 + [[7, 8]]),
        ("7\n" * 1500 + "1-2i\n", [[7]] * 1500 + [[1 - 2j]]),
    ],
    ids=range(7),
)
def test_gaps_are_nan_and_late_surprises_are_kept(matmill, text, expected):
    store(text)
    np.testing.assert_array_equal(matmill.read("a.csv"), expected)


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("0,1\n.5,7\n", {"header=yes": [[0.5, 7]], "header=no": [[0, 1], [0.5, 7]]}),
        ("0,.5\n1,.7\n", {"index=yes": [[0.5], [0.7]], "index=no": [[0, 0.5], [1, 0.7]]}),
        ("id,x\n17,5\n", {"index=yes": [[5]], "index=no": [[17, 5]]}),
        ("c,2019,2020\nfr,3,4\n", {"header=yes": [[3, 4]], "header=no": [[2019, 2020], [3, 4]]}),
        ("a,2019,sum\nb,3,4\n", {"header=yes": [[3, 4]]}),
        ("1,234\t5\n", {"decimal=comma": [[1.234, 5]], "decimal=point": [[1234, 5]]}),
        ("1.234;5\n", {"decimal=comma": [[1234, 5]], "decimal=point": [[1.234, 5]]}),
        ("x\n1,5\n2,5\n", {"decimal=comma": [[1.5], [2.5]], "delimiter=comma": [[1, 5], [2, 5]]}),
        ("1,5\n2\n3\n", {"decimal=comma": [[1.5], [2], [3]]}),
        ("2 3\n1 2 3\n4 5 6\n", {"skip=1": [[1, 2, 3], [4, 5, 6]]}),
        ("a,5\nTotal,5\n", {"totals=yes": [[5]], "totals=no": [[5], [5]]}),
        ("21,5,3\nX,7,2\n", {"index=yes": [[5, 3], [7, 2]]}),
        ("g,s\n71,.1\n6,.4\n", {"index=yes": [[0.1], [0.4]], "index=no": [[71, 0.1], [6, 0.4]]}),
        ("g,s\n71,.1\nNA,.2\n6,.4\n", {"index=yes": [[0.1], [0.2], [0.4]]}),
        ("g,s,t\n71,0,0\n6,0,.4\n", {"index=yes": [[0, 0], [0, 0.4]]}),
        ("s t\n71 .1 .2\n6 .4 3\n", {"index=yes": [[0.1, 0.2], [0.4, 3]]}),
        ("g,17,13,21\nA,1.1,4.2,2\n", {"header=yes": [[1.1, 4.2, 2]]}),
        ("# g,17,13\nA,1.1,4.2\n", {"header=yes": [[1.1, 4.2]]}),
        ("g,17\nA,1.1\n", {"header=yes": [[1.1]], "header=no": [[17], [1.1]]}),
        ("a\t10 100 200\n", {"delimiter=space": [[10, 100, 200]], "decimal=point": [[10100200]]}),
        ("a\t10 100 200.5\n", {"delimiter=space": [[10, 100, 200.5]]}),
        ("a;1 234;5\n", {"decimal=comma": [[1234, 5]]}),
        ("5,,6\n7,,8\n", {"blank=nan": [[5, NAN, 6], [7, NAN, 8]], "blank=skip": [[5, 6], [7, 8]]}),
        ("x\n1.5\n\n2\n", {"blank=nan": [[1.5], [NAN], [2]], "blank=skip": [[1.5], [2]]}),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option(matmill, text, readings):
    store(text)
    matmill.refuses("info a.csv", *(f"a.csv:{option}" for option in readings))
    for option, expected in readings.items():
        np.testing.assert_array_equal(matmill.read(f"a.csv:{option}"), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('"a\nb",c\n\n1,2\n3,x\n', '"x" at line 5, column 2'),
        ("1,x,3\n4,5,6\n", '"x" at line 1, column 2'),
        ("#DIV/0!,#DIV/0!\n4,5\n", "spreadsheet's error"),
        ("$1,2\n$4,5\n", "currency"),
        ("5,2\n3\n4,5\n", "line 2 of a.csv has 1 cell"),
        ("5,2\n3,4\n4,5,6\n", "line 3 of a.csv has 3 cells"),
        ("5,2\nsecond part\n3,4\n", "between rows"),
        ("x,y\n1,2\nx,y\n3,4\n", "line 3, column 1"),
        ("1.5;2.5\n3,5;4.5\n", "decimal point"),
        ("5,9007199254740993\n", "cannot hold exactly"),
        ("5,1e999\n", "too large"),
        ('5,2\n"3,4\n', "quote on line 2"),
        ("# Created by Octave\n# type: matrix\n 1 2\n# type: matrix\n 3 4\n", "second variable"),
        ("# Created by Octave\n# type: sparse matrix\n1 1 5\n2 2 6\n", "full(A)"),
        ("x,y\n", "no row of numbers"),
        ("# 1 2 3\n", "no row of numbers"),
        ("a,1,2\n% growth,1.5%,2%\n", "percent"),
        ("a,.1,2\n% growth,1.5,n.a.\n", '"n.a." at line 2, column 3'),
        ("1,2\n".encode("utf-16"), "encoding=utf-16"),
        ("1\xa0234;5\n1\xa0235;6\n".encode("cp1252"), "encoding=cp1252"),
    ],
)
def test_a_fault_is_named(matmill, text, cause):
    store(text)
    matmill.refuses("convert a.csv c.npy", cause)


@pytest.mark.parametrize("sep", [",", "\t", ";", " "])
@pytest.mark.parametrize("label", ["% growth", "# of items", "#", "##"])
@pytest.mark.parametrize("header", [True, False])
def test_a_line_that_fits_the_table_is_data(matmill, label, sep, header):
    values = [[7.5, 8], [1.5, 2], [1, 1]]
    for labels in [label, "b", "c"], ["a", label, "c"], ["a", "b", label]:
        pd.DataFrame(values, labels, ["x", "y"]).to_csv("a.csv", sep=sep, header=header)
        np.testing.assert_array_equal(matmill.read("a.csv"), values)


def test_every_label_and_the_header_may_start_as_a_comment_does(matmill):
    store("name,x,y\n% up,1.5,2\n% down,3,4\n")
    np.testing.assert_array_equal(matmill.read("a.csv"), [[1.5, 2], [3, 4]])
    store("% share,x,y\nup,1.5,2\ndown,3,4\n")
    np.testing.assert_array_equal(matmill.read("a.csv:header=yes"), [[1.5, 2], [3, 4]])


@pytest.mark.parametrize("row", range(3))
@pytest.mark.parametrize(
    "options", [{}, {"sep": "\t"}, {"sep": " "}, {"quoting": 1}, {"header": False}]
)
def test_a_row_of_nan_from_pandas_is_never_dropped(matmill, options, row):
    values = np.insert([[1.5, 2], [4, 5]], row, NAN, axis=0)
    frame = pd.DataFrame(values, columns=["a", "b"])
    frame.to_csv("a.csv", index=False, **options)
    matmill.refuses("info a.csv", "a.csv:blank=nan", "a.csv:blank=skip")
    np.testing.assert_array_equal(matmill.read("a.csv:blank=nan"), values)
    np.testing.assert_array_equal(matmill.read("a.csv:blank=skip"), [[1.5, 2], [4, 5]])
    frame["a"].to_csv("a.csv", index=False, **options)
    np.testing.assert_array_equal(matmill.read("a.csv"), values[:, :1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7157,0.1\n672,0.4\n", [[7157, 0.1], [672, 0.4]]),
        ("9,3,7\n.1,.2,.3\n.4,.5,.6\n", [[9, 3, 7], [0.1, 0.2, 0.3], [0.4, 0.5, 0.6]]),
        ("n,x\n7,0.1\n7,0.4\n", [[7, 0.1], [7, 0.4]]),
        ("n,x,y\n7,1,2\n5,3,0.4\n", [[7, 1, 2], [5, 3, 0.4]]),
        ("a,7,7\nb,.1,.2\n", [[7, 7], [0.1, 0.2]]),
    ],
)
def test_integers_that_could_not_be_labels_are_data(matmill, text, expected):
    store(text)
    np.testing.assert_array_equal(matmill.read("a.csv"), expected)


def test_only_what_was_not_asked_for_is_noted(matmill):
    store("Title\nname,x\na,1.5\n,\nb,NA\nTotal,1.5\n")
    assert len(matmill("info a.csv:totals=yes").stderr.splitlines()) == 4
    assert not matmill("info a.csv:totals=yes,skip=1,header=yes,index=yes,blank=skip").stderr


@pytest.mark.parametrize("path", ["c.csv", "c.tsv", "c.txt"])
@pytest.mark.parametrize(("type", "dtype"), [("i8", "i1"), ("i64", "i8"), ("f32", "f4")])
def test_what_is_written_is_never_taken_for_a_header_or_an_index(matmill, path, type, dtype):
    counting = np.arange(9, dtype=dtype).reshape(3, 3)
    for array in counting, counting.T, counting[:, :2].T:
        np.save("a.npy", array)
        matmill(f"convert a.npy {path} --type {type}")
        np.testing.assert_array_equal(matmill.read(path), array)
        delimiter = "," if path == "c.csv" else None
        np.testing.assert_array_equal(np.loadtxt(path, dtype, delimiter=delimiter), array)


def test_further_levels_of_labels_are_not_taken_for_data(matmill):
    levels = pd.MultiIndex.from_product([["a", "b"], [1, 2]])
    for labels in None, list("pqr"):
        pd.DataFrame(A.T, labels, levels).to_csv("a.csv")
        matmill.refuses("info a.csv", "second header", "a.csv:skip=2", "a.csv:header=yes")
        np.testing.assert_array_equal(matmill.read("a.csv:skip=2,index=yes"), A.T)
        assert matmill.read("a.csv:header=yes").shape == (4, 4)
    pd.DataFrame(A.T, columns=levels).to_csv("a.csv", index=False)
    matmill.refuses("info a.csv", "second header")

    pd.DataFrame(A, levels).to_csv("a.csv")
    matmill.refuses("info a.csv", "a.csv:header=yes")
    matmill.refuses("info a.csv:header=yes", "more row labels")
    named = pd.DataFrame(A, columns=list("xyz"))
    named.to_csv("a.csv")
    for frame in pd.read_csv("a.csv"), named.reset_index(), named.set_axis(levels):
        frame.to_csv("a.csv")
        matmill.refuses("info a.csv", "more row labels", "a.csv:index=yes")
        np.testing.assert_allclose(matmill.read("a.csv:index=yes")[:, 1:], A)


def test_shards_must_have_the_same_header(matmill):
    store("x,y\n1,2\n", "p1.csv")
    store("x;y\n3;4\n", "p2.csv")
    np.testing.assert_array_equal(matmill.read("rows:p?.csv"), [[1, 2], [3, 4]])
    store("y,x\n6,5\n", "p3.csv")
    matmill.refuses("info rows:p?.csv", 'column 1 is "x" in p1.csv, but "y" in p3.csv')


def test_text_leaves_no_temporary_file_and_others_read_it(matmill):
    tall = np.tile(A, (50, 1))
    np.savetxt("a.txt", tall)
    Path("tmp").mkdir()
    for path in "c.csv", "c.TSV", "c.txt":
        matmill(f"convert a.txt {path} --host-memory 8kB", env={**os.environ, "TMPDIR": "tmp"})
    assert sorted(map(str, Path().rglob("*"))) == ["a.txt", "c.TSV", "c.csv", "c.txt", "tmp"]
    np.testing.assert_array_equal(np.loadtxt("c.txt"), tall)
    for path, sep in ("c.csv", ","), ("c.TSV", "\t"):
        frame = pd.read_csv(path, sep=sep, header=None, float_precision="round_trip")
        np.testing.assert_array_equal(frame, tall)


@pytest.mark.parametrize(
    ("path", "save"),
    [
        ("a.txt", np.savetxt),
        ("a.mtx", lambda path, a: scipy.io.mmwrite(path, scipy.sparse.coo_array(a))),
        ("a.npz", np.savez_compressed),
    ],
)
def test_a_copy_is_in_ram_if_it_fits_the_budget(matmill, path, save):
    a = np.random.default_rng(1).normal(size=(200, 100))
    save(path, a)
    job = f"multiply {path} normal:100x900 --device cpu --host-memory"
    no_disk = {**os.environ, "TMPDIR": "none"}
    matmill.refuses(f"{job} 600kB", "TMPDIR", status=1, env=no_disk)
    report = json.loads(matmill(f"{job} 700kB --json", env=no_disk).stdout)
    assert a.nbytes < report["host_bytes_peak"] <= 700_000
    [forecast] = matmill.json(f"{job} 700kB --dry-run")
    assert forecast["host_bytes_peak"] == report["host_bytes_peak"]
    [from_disk] = matmill.json(f"{job} 600kB")
    assert report["sum"] == pytest.approx(from_disk["sum"], rel=1e-9)


def test_the_smallest_budget_sends_a_copy_to_disk(matmill):
    np.savetxt("a.txt", np.tile(A, (50, 1)))
    job = "multiply a.txt normal:3x9 --device cpu --verify --host-memory"
    least = re.search(r"job is (\d+) bytes", matmill(f"{job} 100kB", status=2).stderr)[1]
    [report] = matmill.json(f"{job} {least}")
    assert report["host_bytes_peak"] <= int(least)


def test_a_product_in_text_can_be_verified(matmill):
    matmill("multiply normal:40x50 normal:50x30 -o c.csv --host-memory 32kB")
    matmill("verify normal:40x50 normal:50x30 c.csv:type=f32")


S = A[:3] * [1, 1e9, 1e-20]
Z = S + 1j * S[::-1]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("array", "banner"),
    [
        (A, "real general"),
        (np.arange(6).reshape(2, 3), "integer general"),
        (S + S.T, "real symmetric"),
        (S - S.T, "real skew-symmetric"),
        (Z, "complex general"),
        (Z + Z.T, "complex symmetric"),
        (Z + Z.conj().T, "complex hermitian"),
    ],
)
def test_reads_matrix_market_from_scipy(matmill, array, banner, sparse):
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_array(array) if sparse else array)
    assert banner in Path("a.mtx").read_text()
    np.testing.assert_array_equal(matmill.read("a.mtx"), array)


def test_a_pattern_is_ones_and_repeats_add_up(matmill):
    store("%%matrixmarket Matrix coordinate pattern general\r\n%\r\n\r\n2 2 3\r\n1 2\r\n2 1\r\n1 2")
    np.testing.assert_array_equal(matmill.read("a.csv"), [[0, 2], [1, 0]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("array real upper\n1 1\n1\n", '"upper"'),
        ("array real general\n2 2\n1\n2\n3\n", "cut short"),
        ("array real general\n1 1\n1\n2\n", "more entries"),
        ("array real general\n2 1\n1\n2,5\n", 'line 4 of a.mtx, "2,5" is not a number'),
        ("array real symmetric\n2 3\n", "square"),
        ("array real general\n1000000 1000000\n1\n", "cannot hold"),
        ("coordinate real general\n2 2 1\n0 1 5\n", '"0" is not a row from 1 to 2'),
        ("coordinate real general\n2 2 1\n1 1 5 6\n", "one too many"),
        ("coordinate real symmetric\n2 2 2\n1 2 5\n2 1 5\n", "both triangles"),
        ("coordinate real general\n4000000000 4000000000 0\n", "overflow"),
    ],
)
def test_a_fault_in_matrix_market_is_named(matmill, text, cause):
    store("%%MatrixMarket matrix " + text, "a.mtx")
    matmill.refuses("convert a.mtx c.npy", cause)
