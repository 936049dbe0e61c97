"""Tables as people save them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweep
from sweep import tables
from sweep.tables import sheets

FRAME = pd.DataFrame(
    {
        "débit": [1.5, -2.25, 1234.5, 4.0, 0.125, 6.5, 7.75],
        "size": [3, 1, 4, 1, 5, 9, 2],
        "city": ["Köln", "Lyon", "Oslo", "Bern", "Graz", "Pisa", "Linz"],
        "price": [2.5, 3.5, 1e-5, 8.0, 9.5, 1.25, 0.75],
    }
)
CSV = FRAME.to_csv(index=False)
SAVED = {
    "commas": CSV.encode(),
    "semicolons": FRAME.to_csv(index=False, sep=";").encode(),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=",").encode(),
    "thousands": CSV.replace("1234.5", '"1,234.5"').encode(),
    "german thousands": FRAME.to_csv(index=False, sep=";", decimal=",")
    .replace("1234", "1.234")
    .encode(),
    "tabs in UTF-16": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "aligned": FRAME.to_string(index=False).encode(),
    "aligned with row names": FRAME.to_string().encode(),
    "byte-order mark and quotes": FRAME.to_csv(index=False, quoting=1).encode("utf-8-sig"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CSV.replace("\n", "\r").encode(),
    "spaces after commas": CSV.replace(",", ", ").encode(),
    "empty rows": CSV.replace("\n", "\n\n,,,\n").encode(),
    "trailing commas": CSV.replace("\n", ",\n").encode(),
    "title": b"Prices, 2024; by price\n\n" + CSV.encode(),
    "padded title": b"price,,,\nsource: survey,2024,,\n" + CSV.encode(),
    "unnamed counter": FRAME.to_csv().encode(),
    "named counter": FRAME.assign(id=[1, 2, 3, 5, 6, 7, 9]).to_csv(index=False).encode(),
    "upper case": CSV.replace("price", " PRICE").encode(),
    "line break in a cell": CSV.replace("Oslo", '"Os\nlo"').encode(),
}


def read(tmp_path, data, y="price", x=None):
    (tmp_path / "table.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return tables.read(tmp_path / "table.csv", y, x)


def assert_clean(table):
    assert (table.columns, table.dropped) == (["débit", "size"], 0)
    np.testing.assert_array_equal(np.c_[table.x, table.y], FRAME.drop(columns="city"))


@pytest.mark.parametrize("form", SAVED)
def test_text_in_any_form_reads_the_same(tmp_path, form):
    assert_clean(read(tmp_path, SAVED[form]))


def test_workbooks_parquet_and_frames(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["A survey"]}).to_excel(book, sheet_name="notes")
        FRAME.to_excel(book, sheet_name="data", startrow=3, startcol=1)
    FRAME.to_parquet(tmp_path / "t.parquet")
    for source in tmp_path / "t.xlsx", tmp_path / "t.parquet", FRAME, FRAME.astype(str):
        assert_clean(tables.read(source, "Price"))


numbers = st.floats(-1e30, 1e30) | st.integers(-9999, 9999).map(lambda i: i / 8)


@given(
    st.lists(st.tuples(numbers, numbers), min_size=1, max_size=8),
    st.sampled_from([",.", ";,", ";.", "\t,", "|."]),
)
def test_numbers_read_back_exactly(tmp_path, rows, marks):
    frame = pd.DataFrame([(0.5, 0.5), *rows], columns=["a", "price"])
    table = read(tmp_path, frame.to_csv(index=False, sep=marks[0], decimal=marks[1]))
    np.testing.assert_array_equal(np.c_[table.x, table.y], frame)


def test_missing_values_drop_a_row_only_in_a_used_column(tmp_path):
    table = read(tmp_path, CSV + "?,1,Gent,2\n1,NA,Gent,2\n1,2,Gent,\n1,2,,3\n")
    assert (len(table.y), table.dropped) == (8, 3)
    assert table.notes() == [
        "rows used: 8; 3 dropped for a missing value",
        "columns used: débit, size",
        "columns left out: city (text)",
    ]


def test_a_counter_is_used_if_it_is_the_only_candidate_or_asked_for(tmp_path):
    assert read(tmp_path, "t,price\n0,5\n1,3\n2,4\n").columns == ["t"]
    assert read(tmp_path, "t,u,price\n1,9,5\n2,2,3\n3,5,4\n").left_out == {"t": "row counter"}
    assert read(tmp_path, "t,u,price\n1,9,5\n2,2,3\n3,5,4\n", x=["T"]).columns == ["t"]
    assert read(tmp_path, "t,u,price\n0,9,5\n5,2,3\n20,5,4\n").columns == ["t", "u"]


def test_aligned_names_may_hold_spaces(tmp_path):
    assert read(tmp_path, "floor area   price\n      50.5     2\n      70       3\n").columns == [
        "floor area"
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CSV + "1,2,Gent\n", "line 9: the row has 3 cells"),
        (CSV.replace("1.5,3,Köln", "1,5,3,Köln"), "line 2: the row has 5 cells"),
        (CSV.replace("6.5", "six"), "line 7: in column 'débit', 'six' is not a number"),
        (CSV.replace("6.5", "6_5"), "'6_5' is not a number"),
        (CSV.replace("6.5", '"6,5"'), "'6,5' is not a number"),
        (CSV.replace("6.5", "inf"), "line 7: .*inf"),
        (CSV + CSV, "line 9: .* not a number"),
        (CSV + "20,25,Total,25\n", "line 9: this looks like a row of totals"),
        (CSV.replace("price", "cost"), "unknown column 'price'.*débit, size, city, cost"),
        (SAVED["decimal commas"].replace(b"price", b"cost"), "débit, size, city, cost"),
        (CSV.replace("size", "débit"), "2 columns named"),
        ('a,price\n"1,234",1\n"2,345",2\n', "line 2: .* decimal comma or a thousands separator"),
        ("a,price\n1,5,2\n2,5,3\n", "line 2: the row has 3 cells"),
        ("city,price\nOslo,1\n", "no column of numbers"),
        ("a,price\n1,\n", "too few rows"),
        ("a,price\n", "too few rows"),
        ("1,2\n3,4\n", "no header"),
        ("", "too few rows"),
        (bytes(range(256)) * 4, "table.csv"),
    ],
)
def test_bad_tables_name_the_line_or_the_cause(tmp_path, text, cause):
    with pytest.raises(sweep.InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.xls"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text(CSV)
    with pytest.raises(sweep.InputError, match=name):
        tables.read(tmp_path / name, "price")


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_ROWS", 5)
    with pytest.raises(sweep.InputError, match="past the limits of 5 rows"):
        read(tmp_path, CSV)
