"""Files as people save them give the clean file's features, or an error that names the cause."""

import gzip
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from similearn.cli.dataset import load_dataset
from similearn.cli.options import Columns, Reading, Supervision
from similearn.io.readers import Dialect, read_table, reading
from similearn.io.readers import table as limits
from similearn.io.writers import write_table
from support.command import animals, mistake, run

TABLE = animals(30).mask(np.arange(180).reshape(30, 6) == 13)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
FIT = "fit saved.csv --label species --method ncm -o m.slm"


def loaded(name):
    dataset = load_dataset(name, Reading(), Columns(), Supervision(label="species"))
    return dataset.encoded(Columns())[1], dataset.y, dataset.ids


def check_same_as_clean(name):
    Path("clean.csv").write_text(CLEAN, "utf-8")
    for found, expected in zip(loaded(name), loaded("clean.csv"), strict=True):
        assert_array_equal(found, expected)


def test_the_clean_file():
    Path("clean.csv").write_text(CLEAN, "utf-8")
    X, y, ids = loaded("clean.csv")
    assert_array_equal(X[:, :3], TABLE[["length", "mass", "legs"]].fillna(TABLE.length.median()))
    assert (y.tolist(), ids.tolist()) == (TABLE.species.tolist(), TABLE.id.tolist())


SAVED = {
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=",").encode(),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=",").encode(),
    "tabs": TABLE.to_csv(index=False, sep="\t").encode(),
    "declared delimiter": ("sep=|\n" + CLEAN.replace(",", "|")).encode(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "title": ("Animals, 2024\nby weight\n\n" + CLEAN).encode(),
    "title from a spreadsheet": ("Animals,,,,,\n,,,,,\n" + CLEAN).encode(),
    "units": CLEAN.replace("\n", "\n,(cm),[g],-,,\n", 1).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n").encode(),
    "total": (CLEAN + "Total,210,75000,,,\n").encode(),
    "padding": CLEAN.replace(",", " , ").encode(),
    "upper-case names": (CLEAN[:34].upper() + CLEAN[34:]).encode(),
    "index": TABLE.set_axis(np.arange(30) * 7 % 211).to_csv().encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    **{word: CLEAN.replace(",,", f",{word},").encode() for word in ("NA", "n/a", "?", "-", "#N/A")},
}


@pytest.mark.parametrize("form", SAVED)
def test_delimited_text(form):
    Path("saved.csv").write_bytes(SAVED[form])
    check_same_as_clean("saved.csv")


@pytest.mark.parametrize("packing", ["", ".gz"])
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl"])
def test_each_format_is_written_and_read(suffix, packing):
    write_table(TABLE, Path(name := f"saved{suffix}{packing}"))
    check_same_as_clean(name)


def test_a_workbook_of_several_sheets():
    with pd.ExcelWriter("book.xlsx") as book:
        TABLE.to_excel(book, sheet_name="Animals", index=False, startrow=2, startcol=1)
        book.sheets["Animals"]["A1"] = "A title"
        TABLE[:5].to_excel(book, sheet_name="Some")
    assert "'book.xlsx:Animals'" in mistake(FIT.replace("saved.csv", "book.xlsx"))
    check_same_as_clean("book.xlsx:animals")


def test_sparse_and_named_arrays():
    sparse.save_npz("sparse.npz", matrix := sparse.random_array((5, 4), density=0.5).tocsr())
    assert_array_equal(read_table("sparse.npz", Dialect()).matrix.toarray(), matrix.toarray())
    np.savez("two.npz", A=np.eye(2), B=np.ones((2, 2, 3)))
    assert read_table("two.npz:B", Dialect()).matrix.shape == (2, 6)


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace(",,", ",approx,"), "'approx' in column 'length', line 4, is not a number"),
        (CLEAN.replace(",,", ',"1,5",'), "line 4, is not written as the column's other numbers"),
        (CLEAN.replace(",,", ",1,5,"), "Line 4 has 7 cells"),
        (CLEAN.replace(",,", ',"5,'), "quotes of line 4"),
        (CLEAN.replace("mass", "length"), "Two columns are named 'length'"),
        (CLEAN.split("\n", 1)[1], "--header 0"),
        (CLEAN.split("\n")[0], "no rows"),
        ("", "empty"),
        ("spam,buy now\nham,see you\nspam,win\n", "--header 0"),
        ("x,species\n1%,a\n2,a\n3%,b\n3%,b\n", "has no % sign"),
        ("x\tspecies\n950\ta\n1.200\ta\n3\tb\n", "two ways"),
        ("x,species\n" + "".join(f"{n}.5 kg,{n % 2}\n" for n in range(9)), "'0.5 kg' in"),
        ('x,species\n"1,234",a\n"2,345",b\n"3,456",b\n', "--decimal '.' or --decimal ','"),
        ("x,species\n01/02/2024,a\n03/04/2024,b\n05/06/2024,b\n", "--dates 'dmy' or --dates 'mdy'"),
        (CLEAN.encode("utf-16-le"), "--encoding 'utf-16-le'"),
        (gzip.compress(CLEAN.encode())[:-30], "damaged"),
        (npy(np.array([[print]])), "Python objects"),
        (npy(np.eye(9))[:-8], "cut off"),
        (b"PAR1" + bytes(40), "damaged"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_names_its_cause(content, cause):
    Path("saved.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    assert cause in mistake(FIT)


def test_whole_numbers_with_a_point_are_the_same_labels():
    Path("saved.csv").write_text("x,species\n" + "1.5,1.0\n2.5,1\n7.5,2.0\n8.5,\n")
    assert loaded("saved.csv")[1].tolist() == ["1", "1", "2", None]


@pytest.mark.parametrize(
    ("name", "content", "last_row"),
    [
        ("a.tsv", 'x\ty\n"so\t1\nit\t2\ngoes"\t3\n', ['goes"', "3"]),
        ("a.csv", "x,y,z\ngood,1,2\naverage,3,4\naverage,5,6\n", ["average", "5", "6"]),
        ("a.csv", "x,y,z\nAl Li,1,2\nBo Li,3,4\nCy Li,,\n", ["Cy Li", "", ""]),
        ("a.txt", "x y z\n1.5 2 a\n2.5 3 b\n3.5 4 c\n", ["3.5", "4", "c"]),
        ("a.jsonl", '{"v": [1, 2]}\n{"v": null}\n{"v": [3, 4]}\n', [3, 4]),
    ],
)
def test_no_row_is_lost(name, content, last_row):
    Path(name).write_text(content)
    frame = read_table(name, Dialect()).frame
    assert (len(frame), frame.iloc[-1].tolist()) == (3, last_row)


def test_zeros_that_a_sheet_only_shows():
    book = openpyxl.Workbook()
    for row in (["id", "x"], [7, 1.5], [12, 2.5]):
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = "000"
    book.save("book.xlsx")
    assert read_table("book.xlsx", Dialect()).frame.id.tolist() == ["007", "012"]


def test_the_size_limits(monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 100)
    Path("saved.csv").write_text(CLEAN, "utf-8")
    assert "over the limit of 100" in mistake(FIT)
    monkeypatch.setattr(reading, "MOST_TEXT_BYTES", 10**6)
    Path("saved.csv").write_bytes(gzip.compress(b"0" * 10**7))
    assert "Unpacked, it is over the limit of 1.0 MB" in mistake(FIT)


def test_text_stays_text_in_a_spreadsheet():
    names = {"007": "=1+1", "07": "@SUM(A1)", "café": "-5"}
    table = animals().assign(species=lambda table: table.species.map(names))
    table.to_csv("saved.csv", index=False)
    run(FIT)
    for name in ("out.csv", "out.xlsx"):
        run(f"predict m.slm saved.csv -o {name}")
        assert set(read_table(name, Dialect()).frame.prediction.map(str)) == set(names.values())
    assert set(pd.read_csv("out.csv").prediction) == {"'=1+1", "'@SUM(A1)", "-5"}
    assert {cell.data_type for cell in openpyxl.load_workbook("out.xlsx").active["B"]} == {"s"}
