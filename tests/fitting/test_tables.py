"""Tables as people save them."""

import tracemalloc
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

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
    "comments": ("# by hand\n" + CSV.replace("4.0,1", '# a "late" day, 2\n4.0,1')).encode(),
    "header in a comment": ("# " + CSV).encode(),
    "currency": FRAME.assign(size=FRAME["size"].map("${:.2f}".format)).to_csv(index=False).encode(),
    "losses in brackets": CSV.replace("-2.25", "(2.25)").encode(),
    "line break in a cell": CSV.replace("Oslo", '"Os\nlo"').encode(),
}


def read(tmp_path, data, y="price", **options):
    (tmp_path / "table.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return tables.read(tmp_path / "table.csv", tables.Options(y=y, **options))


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
        assert_clean(tables.read(source, tables.Options(y="Price")))


numbers = st.floats(-1e30, 1e30) | st.integers(-9999, 9999).map(lambda i: i / 8)


@given(
    st.lists(st.tuples(numbers, numbers), min_size=1, max_size=8),
    st.sampled_from([",.", ";,", ";.", "\t,", "|."]),
)
def test_numbers_read_back_exactly(tmp_path, rows, marks):
    frame = pd.DataFrame([(0.5, 0.5), *rows], columns=["a", "price"])
    text = frame.to_csv(index=False, sep=marks[0], decimal=marks[1])
    table = read(tmp_path, text, accept=["totals", "codes"], loss="squared")
    np.testing.assert_array_equal(np.c_[table.x, table.y], frame)


def test_missing_values_drop_a_row_only_in_a_used_column(tmp_path):
    table = read(tmp_path, CSV + "?,1,Gent,2\n1,NA,Rome,2\n1,2,Lund,\n1,2,,3\n")
    assert (len(table.y), table.dropped) == (8, 3)
    assert table.notes() == [
        "rows used: 8; 3 dropped for a missing value in price (1), débit (1), size (1)",
        "columns used: débit, size",
        "columns left out: city (text)",
    ]


@pytest.mark.parametrize(
    ("name", "values", "is_used"),
    [
        ("week", range(1, 9), True),
        ("dose", range(1, 9), True),
        ("price index", [9, 7, 3, 4, 8, 1, 2, 5], True),
        ("item_id", range(1001, 1009), False),
        ("storeID", [1, 1, 2, 2, 3, 3, 4, 4], False),
        ("row.names", range(8), False),
        ("No", range(1, 9), False),
        ("NO", [0.5, 3, 1, 2, 7, 4, 5, 6], True),
        ("", range(8), False),
    ],
)
def test_identifiers_are_left_out_unless_asked_for(tmp_path, name, values, is_used):
    frame = pd.DataFrame({name: values, "u": [9, 2, 5, 1, 1, 3, 8, 2], "price": [5, 3, 4, 1] * 2})
    text = frame.to_csv(index=False)
    assert read(tmp_path, text).columns == [name] * is_used + ["u"]
    assert read(tmp_path, text, x=name or "column 1").x[:, 0].tolist() == list(values)


def test_a_counter_of_a_table_sorted_by_y_needs_a_word(tmp_path):
    text = "patient,u,price\n" + "".join(f"{i},{i * 7 % 5},{i * i}\n" for i in range(1, 9))
    with pytest.raises(sweep.InputError, match=r"sorted by 'price'.*'patient' counts"):
        read(tmp_path, text)
    assert read(tmp_path, text, id="patient").columns == ["u"]
    assert read(tmp_path, text.replace("patient", "month")).columns == ["month", "u"]


@pytest.mark.parametrize("y", [1, 3])
@pytest.mark.parametrize("separator", [" ", ",", ";", "\t"])
def test_a_file_with_no_header_keeps_its_first_row(tmp_path, separator, y):
    rows = np.array([[0.5, 3, 1], [0.25, 7, -1], [1, 2, 4]])
    table = read(tmp_path, "".join(separator.join(f"{v:g}" for v in r) + "\n" for r in rows), y)
    assert table.y.tolist() == rows[:, y - 1].tolist()
    assert table.columns == [str(place) for place in (1, 2, 3) if place != y]


def test_numbers_can_name_columns(tmp_path):
    assert read(tmp_path, "2019,2020\n1,2\n3,5\n", "2020").y.tolist() == [2, 5]
    assert read(tmp_path, "0,1,2\n4,1,2\n3,5,7\n", "2").y.tolist() == [2, 7]


def test_options_settle_what_is_unclear(tmp_path):
    text = "a;price\n3;600\n7;1.400\n"
    assert read(tmp_path, text, decimal=",").y.tolist() == [600, 1400]
    assert read(tmp_path, text, decimal=".").y.tolist() == [600, 1.4]
    assert read(tmp_path, "a,price\n3,2.125\n7,1.400\n").y.tolist() == [2.125, 1.4]
    assert read(tmp_path, CSV + "-999,1,Gent,2\n", missing=-999).dropped == 1
    assert read(tmp_path, CSV + "-999,1,Gent,2\n1,none,Gent,2\n", missing="None").dropped == 1
    assert read(tmp_path, "a,price\n10%,1\n2.5 %,2\n0,4\n").x.ravel().tolist() == [0.1, 0.025, 0]


def test_labels_that_look_like_comments_or_totals_are_data(tmp_path):
    assert len(read(tmp_path, "tag,a,price\n#1,3,5\n#2,1,7\n#3,2,4\n").y) == 3
    assert read(tmp_path, "a,price\n1,2\n#N/A,5\n3,4\n").dropped == 1
    text = "how,price\n" + "".join(
        f"{how},{i * i + 3}\n" for i, how in enumerate(["sum", "max"] * 5)
    )
    assert len(read(tmp_path, text).y) == 10


def workbook(path, active=0, hidden=(), **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.active = active
    book.save(path)
    return path


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    narrow, wide = [["a", "y"], [1.234, 2], ["2,5", 3]], [["a", "b", "y"], [1, 2, 3], [4, 5, 6]]
    path = workbook(tmp_path / "t.xlsx", 1, ["old"], old=wide, data=narrow, more=wide)
    table = tables.read(path, tables.Options(y="y"))
    assert (table.x.ravel().tolist(), table.notes()[0]) == ([1.234, 2.5], "sheet: data")
    assert tables.read(path, tables.Options(y="y", sheet="MORE")).columns == ["a", "b"]
    with pytest.raises(sweep.InputError, match="unknown sheet 'dat'"):
        tables.read(path, tables.Options(y="y", sheet="dat"))
    path = workbook(tmp_path / "t.xlsx", notes=[["About"]], one=narrow, two=wide)
    with pytest.raises(sweep.InputError, match="one, two have a column 'y'; choose by `sheet`"):
        tables.read(path, tables.Options(y="y"))


def test_broken_workbooks_name_the_cause(tmp_path):
    path = workbook(tmp_path / "t.xlsx", d=[["a", "b", "y"], [1, "=A2*2", 3], [4, "=A3*2", 6]])
    with pytest.raises(sweep.InputError, match="'b', its formulas have no saved values"):
        tables.read(path, tables.Options(y="y"))
    assert tables.read(path, tables.Options(y="y", ignore="b")).columns == ["a"]
    with ZipFile(path) as whole, ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -60 if "sheet1" in name else None])
    with pytest.raises(sweep.InputError, match="cannot be read as a workbook"):
        tables.read(tmp_path / "cut.xlsx", tables.Options(y="y"))


def test_a_frames_index_is_a_column_on_request(tmp_path):
    FRAME.set_index("size").to_parquet(tmp_path / "t.parquet")
    assert tables.read(tmp_path / "t.parquet", tables.Options(y="price")).columns == ["débit"]
    table = tables.read(tmp_path / "t.parquet", tables.Options(y="price", x="size"))
    assert table.x.ravel().tolist() == FRAME["size"].tolist()


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y-%m-%d %H:%M"])
def test_dates_in_any_form_give_the_same_times(tmp_path, form):
    dates = pd.date_range("2023-11-02", periods=7, freq="11D")
    table = read(tmp_path, FRAME.assign(day=dates.strftime(form)).to_csv(index=False), time="day")
    typed = tables.read(FRAME.assign(day=dates), tables.Options(y="price", time="day"))
    assert table.times.values.tolist() == typed.times.values.tolist() == [*range(19663, 19740, 11)]


def test_dates_that_can_be_read_two_ways_are_refused_only_if_used(tmp_path):
    text = FRAME.assign(day=[f"0{i}/02/2024" for i in range(1, 8)]).to_csv(index=False)
    assert_clean(read(tmp_path, text))
    with pytest.raises(sweep.InputError, match=r"line 2.*its day or its month first"):
        read(tmp_path, text, time="day")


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
        ('a,price\n"1,234",1\n"2,345",2\n', "line 2: .* decimal mark or a thousands separator"),
        ("a;price\n3;600\n7;1.400\n", "line 3: .* say which by `decimal`"),
        ("a,price\n3,600\n7,1.400\n", "line 3: .* say which by `decimal`"),
        ("a,price\n$3,6\n€7,1\n", "line 3: .*'€7' is not in \\$"),
        ("a,price\n3%,6\n7,1\n", "line 3: .*'7' is not in %"),
        (CSV + "1,-999,Gent,2\n", "line 9: .* -999 looks like a code"),
        (CSV + "1,2,Gent,9999\n", "line 9: .* 9999 looks like a code"),
        ("g,a,price\nn,1,3\nn,2,4\nn Total,3,7\ns,5,1\n", "line 4: .* row of totals"),
        (CSV + "1252.125,25,,25.50001\n", "line 9: .* row of totals"),
        ("g,price\naa,1\nAa,2\naa,3\nAa,5\n", "only in letter case"),
        ("a,price\n1,5,2\n2,5,3\n", "line 2: the row has 3 cells"),
        ("city,price\nOslo,1\nBern,2\nGraz,4\n", "no column of numbers"),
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
        tables.read(tmp_path / name, tables.Options(y="price"))


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MOST_ROWS", 5)
    with pytest.raises(sweep.InputError, match="past the limits of 5 rows"):
        read(tmp_path, CSV)


def test_only_an_input_with_a_typo_is_offered_as_a_category():
    frame = pd.DataFrame({"a": ["1", "2", "3", "4"], "b": ["2", "4", "six", "8"]})
    with pytest.raises(sweep.InputError, match=r"or the column in `category`$"):
        sweep.fit(frame, "a")
    with pytest.raises(sweep.InputError, match=r"name it in `missing`. If y has classes, set"):
        sweep.fit(frame, "b")


def test_a_file_is_read_into_its_columns_and_its_rows_and_no_third_copy(tmp_path):
    numbers = np.random.default_rng(0).normal(size=(20_000, 50))
    pd.DataFrame(numbers).add_prefix("x").to_parquet(path := tmp_path / "table.parquet")
    tables.read(path, tables.Options(y="x0"))  # Imports allocate too.
    tracemalloc.start()
    tables.read(path, tables.Options(y="x0"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * numbers.nbytes
