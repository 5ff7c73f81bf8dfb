"""Labels of text files: where they must agree, and how messages use them."""

from pathlib import Path

import numpy as np
import pytest


def table(path, values, rows, cols):
    lines = [",".join(map(str, [row, *line])) for row, line in zip(rows, values, strict=True)]
    Path(path).write_text("\n".join([",".join(["", *cols]), *lines]) + "\n")


def result(matmill, job):
    matmill(f"{job} -o c.npy")
    return np.load("c.npy").tolist()


def test_factors_with_labels_in_another_order_are_refused(matmill):
    table("a.csv", [[1, 10]], "p", "xy")
    table("b.csv", [[2], [3]], "yx", "q")
    table("t.csv", [[2, 3]], "q", "yx")
    np.save("c.npy", [[32.0]])
    for job in "multiply {} -o d.npy", "multiply {} --dry-run", "verify {} c.npy":
        for operands, side in [
            ("a.csv b.csv", "rows of b.csv"),
            ("a.csv t.csv --transpose-b", "columns of t.csv"),
        ]:
            matmill.refuses(
                job.format(operands) + " --quiet",
                f"the columns of a.csv and the {side}",
                '"x" and "y"',
                "labels=no",
            )
    for operands in "a.csv b.csv:labels=no", "a.csv:labels=rows b.csv":
        assert result(matmill, f"multiply {operands}") == [[32]]
    picked = matmill("multiply a.csv b.csv:labels=cols --top-k 1").stdout
    assert picked.split()[1] == "0,0,32.0,p,q"


@pytest.mark.parametrize(
    ("cols", "rows", "agree"),
    [
        ("x y z", "x y z", True),
        ("x y z", "x y w", False),
        ("s1 s2 s3", "g1 g2 g3", False),
        ("0 1 2", "x y z", True),
        ("x y z", "1 2 3", True),
        ("V1 V2 V3", "1 2 3", True),
        ("0 1 2", "1 2 3", True),
        ("x y z", "0 1 0", True),
        ("0 1 2", "1 0 1", False),
        ("0 1 2", "2 0 1", False),
        ("0 1 2", "0 2 5", False),
        ("V2 V1 V3", "V1 V2 V3", False),
    ],
)
def test_default_labels_go_by_position_unless_they_were_moved(matmill, cols, rows, agree):
    table("a.csv", [[1, 10, 100]], "p", cols.split())
    table("b.csv", [[2], [3], [4]], rows.split(), "q")
    if agree:
        assert result(matmill, "multiply a.csv b.csv") == [[432]]
    else:
        matmill.refuses("multiply a.csv b.csv --quiet", "different labels")


def test_a_side_without_labels_goes_by_position(matmill):
    table("a.csv", [[1, 10]], "p", "xy")
    Path("b.csv").write_text("q\n2\n3\n")
    np.save("b.npy", [[2.0], [3.0]])
    for b in "b.csv", "b.npy":
        assert result(matmill, f"multiply a.csv {b}") == [[32]]


def test_the_addend_and_a_result_must_have_the_labels_of_the_product(matmill):
    table("a.csv", [[1], [2]], "pq", "x")
    table("b.csv", [[1, 2]], "x", "uv")
    values = [[1, 2], [2, 4]]
    table("c.csv", values, "pq", "uv")
    assert result(matmill, "multiply a.csv b.csv --add c.csv") == [[2, 4], [4, 8]]
    matmill("verify a.csv b.csv c.csv")
    matmill.refuses("gram a.csv --add c.csv --quiet", "rows of a.csv and the columns of c.csv")
    for rows, cols, sides in [
        ("qp", "uv", "rows of a.csv and the rows of c.csv"),
        ("pq", "vu", "columns of b.csv and the columns of c.csv"),
    ]:
        table("c.csv", values, rows, cols)
        matmill.refuses("multiply a.csv b.csv --add c.csv --quiet", sides)
        matmill.refuses("verify a.csv b.csv c.csv --quiet", sides)


def test_the_labels_of_shards_are_joined_before_they_are_compared(matmill):
    for index, label in enumerate("xy"):
        table(f"a{index}.csv", [[10**index]], "p", label)
        table(f"b{index}.csv", [[2 + index]], label, "q")
    job = "multiply cols:a?.csv rows:b?.csv"
    assert result(matmill, job) == [[32]]
    Path("b1.csv").write_text("3\n")
    assert result(matmill, job) == [[32]]
    table("b1.csv", [[3]], "z", "q")
    matmill.refuses(
        f"{job} --quiet", "columns of cols:a?.csv and the rows of rows:b?.csv", '"y" and "z"'
    )


def test_a_constant_vector_is_named_as_its_file_has_it(matmill):
    values = [[1.5, 2, 7], [2, 1, 7], [4, 4, 7]]
    table("a.csv", values, "pqr", ["g1", "g2", "g3"])
    np.save("a.npy", values)
    np.save("v.npy", [1.0, 2, 3])
    for job, named in [
        ("gram a.csv --transpose-a", 'column "g3" of a.csv'),
        ("gram a.npy --transpose-a", "column 2 of a.npy"),
        ("gram cols:a.np[y] --transpose-a", "column 2 of cols:a.np[y]"),
        ("multiply a.npy a.csv", 'column "g3" of a.csv'),
        ("multiply a.csv v.npy --transpose-a --top-k 1", 'column "g3" of a.csv'),
    ]:
        assert f"{named} is constant" in matmill(f"{job} --normalize correlation").stderr


def test_sizes_that_do_not_fit_are_given_with_their_files(matmill):
    np.save("a.npy", np.ones((2, 3)))
    matmill.refuses(
        "multiply a.npy normal:3x4 --transpose-a", "A is 3 x 2", "A is the transpose of a.npy"
    )


@pytest.mark.parametrize(("output", "delimiter"), [("c.csv", ","), ("c.tsv", "\t")])
def test_a_result_with_labels_is_as_pandas_writes_it(matmill, output, delimiter):
    pandas = pytest.importorskip("pandas")
    a = pandas.DataFrame([[1.5, 2], [3, 4], [5, 6]], ["p", 'q, "r"', "s\tt"], ["x", "y"])
    b = pandas.DataFrame([[1, 0.5], [0, 2]], ["x", "y"], ["é", "two\nlines"])
    a.to_csv("a.csv")
    b.to_csv("b.csv")
    np.save("b.npy", b)
    np.save("v.npy", [1.0, 2.0])
    for job, expected in {
        "multiply a.csv b.csv": a @ b,
        "gram a.csv": a @ a.T,
        "gram a.csv --transpose-a": a.T @ a,
        "multiply a.csv b.npy": (a @ b).set_axis(["0", "1"], axis=1),
        "multiply a.csv v.npy": (a @ [1, 2]).to_frame("0"),
        "multiply v.npy b.csv": ([1, 2] @ b).to_frame("0"),
    }.items():
        matmill(f"{job} --labels -o {output}")
        found = pandas.read_csv(output, sep=delimiter, index_col=0)
        pandas.testing.assert_frame_equal(found, expected)
        np.testing.assert_array_equal(matmill.read(output), expected)


def test_a_label_in_a_result_is_never_a_formula(matmill):
    table("a.csv", [[1.5]], ["=1+1"], "x")
    matmill("gram a.csv --labels -o c.csv")
    assert Path("c.csv").read_text() == ""","'=1+1"\n"'=1+1",2.25\n"""


def test_an_output_that_cannot_hold_labels_is_refused(matmill):
    table("a.csv", [[1.5]], "p", "x")
    for output in "-o c.npy", "-o c.txt", "--top-k 1 -o c.npz", "":
        matmill.refuses(f"gram a.csv --labels --quiet {output}", "--labels", ".csv or .tsv")
