"""Ordinary tables that are easy to misread: each is read right, or refused with a way past."""

import csv
import io
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook
from pyarrow import parquet

import sweep
from sweep import tables
from tests.fitting.test_tables import workbook

X = np.random.default_rng(0).uniform(1, 20, 30).round(1)
LINE = pd.DataFrame({"x": X, "y": (3 * X + 2).round(1)})
PLAIN = ["--y", "y", "--regularizer", "ridge", "--lam", 0]


def read(source, **options):
    return tables.read(source, tables.Options(y="y", **options))


@pytest.fixture
def file(tmp_path):
    def file(text, name="table.csv"):
        text = text if isinstance(text, str | bytes) else text.to_csv(index=False)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return file


def with_notes(notes, last=True):
    """The line as CSV, with these notes written as they stand."""
    cells = [(f"{x},{y}", notes.get(row, "ok")) for row, (x, y) in enumerate(LINE.values)]
    rows = [("x,y", "note"), *cells]
    return "".join(",".join(row if last else row[::-1]) + "\n" for row in rows)


def by_team(above=False, label="{}"):
    """Blocks of five rows, each with its subtotal."""
    blocks = []
    for team, rows in LINE.groupby(np.arange(30) // 5):
        total = rows.sum().round(1).to_frame().T.assign(team=label.format(team))
        blocks += [total, rows.assign(team=f"t{team}")][:: 1 if above else -1]
    return pd.concat(blocks).to_csv(index=False)


def with_row(place, name, values):
    rows = LINE.assign(name=[f"n{i}" for i in range(30)])
    return pd.concat([rows[:place], values.to_frame().T.assign(name=name), rows[place:]])


# A table, what its refusal says, and the rows that are used once the option in it is passed.
DOUBTFUL = {
    "open quote": (with_notes({8: '"2 inch'}), "line 10: a quote opens.*--no-quotes", 30),
    "two stray quotes": (with_notes({3: '"a', 6: 'b"'}, False), "line 5: .*--no-quotes", 30),
    "a cell like rows": (with_notes({3: '"1, 2\n3, 4"'}), "line 5: .*--quotes", 30),
    "label with #": (with_notes({4: "#5"}, False), "line 6: .*--no-comments", 30),
    "row put aside": (with_notes({4: "#old"}, False), "line 6: .*--comments", 29),
    "short row": (with_notes({}) + "4,14\n", "line 32: .*2 cells.*--accept ragged", 31),
    "long row": (with_notes({2: "a,b"}), "line 4: .*4 cells.*--accept ragged", 29),
    "total last": (with_row(30, "Monde", LINE.sum()), "line 32: .*--accept totals", 31),
    "total first": (with_row(0, "Alle", LINE.sum().round()), "line 2: .*--accept totals", 31),
    "total sorted in": (with_row(12, "EU", LINE.sum()), "line 14: .*--accept totals", 31),
    "mean last": (with_row(30, "Ø", LINE.mean().round(3)), "line 32: .*--accept totals", 31),
    "subtotals below": (by_team(), "line 7: .*--accept totals", 36),
    "subtotals above": (by_team(True), "line 2: .*--accept totals", 36),
    "two codes": (LINE.assign(s=[*[1, 2, 3, 4] * 7, 97, 98]), "9. looks.*--accept codes", 30),
    "repeated digit": (LINE.assign(s=[*[1, 2, 3, 4] * 7, 1, 888]), "888.*--accept codes", 30),
    "answers": (LINE.assign(a=["1,4", "2", "3"] * 10), "'1,4'.*a list.*--accept commas", 30),
    "answers beside commas": (
        LINE.assign(a=["1,2", "2,3", "3"] * 10).to_csv(index=False, sep=";", decimal=","),
        "'1,2'.*a list.*--accept commas",
        30,
    ),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_a_refusal_names_the_option_that_gets_past_it(file, command, fit_json, case):
    text, message, rows = DOUBTFUL[case]
    status, _, err = command("fit", file(text), *PLAIN)
    assert status == 2
    assert re.search(message, err), err
    option = message[message.index("--") :].split()
    assert fit_json(file(text), *PLAIN, *option)["rows_used"] == rows


@pytest.mark.parametrize("seed", range(4))
def test_chance_seldom_makes_a_row_of_totals(seed):
    rng = np.random.default_rng(seed)
    laws = [
        lambda shape: rng.normal(size=shape).round(2),
        lambda shape: rng.lognormal(0, 3, shape),
        lambda shape: rng.integers(0, 5, shape),
        lambda shape: rng.poisson(0.2, shape) + np.eye(*shape),
    ]
    refused = 0
    for _ in range(100):
        shape = rng.choice([6, 12, 50, 400]), rng.choice([2, 5, 25])
        try:
            read(pd.DataFrame(laws[seed](shape)).rename(columns={0: "y"}), accept="codes")
        except sweep.InputError as error:
            refused += "totals" in str(error)
    assert refused == 0


@pytest.mark.parametrize("word", ["Average", "Total", "sum"])
def test_a_label_alone_makes_no_total(file, word):
    assert len(read(file(LINE.assign(rating=["Good", "Poor"] * 14 + ["Good", word]))).y) == 30


def test_a_code_is_still_doubted_after_another_is_named(file):
    scores = LINE.assign(s=[*[1, 2, 3, 4] * 7, 98, 99])
    with pytest.raises(sweep.InputError, match="98 looks like a code"):
        read(scores, missing=99)
    assert read(scores, missing=[98, 99]).dropped == 2
    assert read(scores, missing="NA").dropped == 0


cell = st.sampled_from(["a", "b c", "1,5", 'say "no"', "to do:\n# call", "p\r\nq", "#", "", "é;"])
gap = st.sampled_from([False] * 5 + [True])
between = st.sampled_from([""] * 6 + ["\n", "# checked\n", "# a, b\n", "  \n", ",,\n"])


@given(st.lists(st.tuples(cell, gap, between), min_size=4, max_size=12), st.booleans())
def test_every_row_is_used_or_counted(tmp_path, rows, has_title):
    text = io.StringIO()
    text.write("Results\n\n" * has_title + "x,y,note\n1,1,first\n")
    for number, (note, lacks_y, after) in enumerate(rows, 2):
        csv.writer(text).writerow([number, "" if lacks_y else number % 3 + 0.25, note])
        text.write(after)
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode())
    table = read(tmp_path / "t.csv", x="x")
    assert table.x.ravel().tolist() == [1, *(i for i, row in enumerate(rows, 2) if not row[1])]
    assert table.dropped == sum(lacks_y for _, lacks_y, _ in rows)
    comments = sum(after.startswith("#") for *_, after in rows)
    counted = ["lines above the table skipped: 1"] * has_title
    assert table.file_notes == counted + [f"comment lines skipped: {comments}"] * bool(comments)


def test_a_message_counts_the_lines_inside_cells(file):
    text = (
        "Title\n\n" + with_notes({1: '"one\ntwo\nthree"'}).replace("\n", "\n\n", 1) + "six,2,ok\n"
    )
    with pytest.raises(sweep.InputError, match="line 37: in column 'x'"):
        read(file(text))


def test_an_encoding_is_named_given_and_remembered(file, command, fit_json, tmp_path):
    text = LINE.assign(town=["Plzeň", "Děčín"] * 15).to_csv(index=False)
    old = file(text.encode("cp1250"))
    assert "text read as cp1252; if letters look wrong, set --enc" in command("fit", old, *PLAIN)[1]
    found = fit_json(old, *PLAIN, "--encoding", "windows-1250", "--save", tmp_path / "m.json")
    assert "town=Plzeň" in found["coefficients"]
    for later in old, file(text, "unicode.csv"):
        _, out, err = command("predict", tmp_path / "m.json", later)
        assert ("Děčín" in out, "unseen" in err, "cp1250" in err) == (True, False, later == old)
    for name, cause in ("utf-8", "is not in the --encoding"), ("klingon", "not an encoding"):
        assert cause in command("fit", old, *PLAIN, "--encoding", name)[2]


@pytest.mark.parametrize("stored_as", ["float32", "float64"])
def test_a_code_is_matched_in_single_precision(stored_as):
    frame = LINE.assign(x=[-999.9, *X[1:]]).astype("float32").astype(stored_as)
    with pytest.raises(sweep.InputError, match=r"-999\.9 looks like a code"):
        read(frame)
    assert read(frame, missing=-999.9).dropped == 1


@pytest.mark.parametrize(
    ("written", "levels"),
    [
        (["NA", "ZA", "BW"], ("BW", "NA", "ZA")),
        (["NA", "", "EMEA"], ("(missing)", "EMEA", "NA")),
        (["NA", "Yes", "No"], ("(missing)", "No", "Yes")),
        (["?", "", "good"], ("(missing)", "good")),
    ],
)
def test_na_is_a_level_only_where_it_can_be_one(file, written, levels):
    assert read(file(LINE.assign(c=written * 10))).schema.inputs[1].levels == levels


def test_a_later_empty_cell_is_not_namibia():
    frame = LINE.assign(c=["NA", "ZA", "BW"] * 10)
    model = sweep.fit(
        frame.assign(y=frame.y + 10 * (frame.c == "NA")), "y", lam=0, regularizer="ridge"
    )
    assert model.predict({"x": 1, "c": "NA"}) == pytest.approx(15)
    with pytest.warns(sweep.TableWarning, match="unseen level"):
        assert model.predict({"x": 1, "c": ""}) == pytest.approx(5 + 10 / 3)


def test_formulas_that_hold_a_placeholder_are_doubted(tmp_path):
    rows = [["x", "z", "y"], *([x, x * x if x < 10 else "=A2*A2", y] for x, y in LINE.values)]
    path = workbook(tmp_path / "blank.xlsx", data=rows)
    for value, is_refused in (b"0", True), (b"7", False):
        with ZipFile(path) as whole, ZipFile(tmp_path / "t.xlsx", "w") as filled:
            for name in whole.namelist():
                part = re.sub(
                    rb"</f><v ?(/>|></v>)", b"</f><v>" + value + b"</v>", whole.read(name)
                )
                filled.writestr(name, part)
        assert len(read(tmp_path / "t.xlsx", accept="formulas").y) == 30
        if is_refused:
            with pytest.raises(sweep.InputError, match="row 2: in column 'z', its formulas"):
                read(tmp_path / "t.xlsx")
        else:
            assert 7 in read(tmp_path / "t.xlsx").x[:, 1]


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    rows = [["Survey"], ["site", "dose", "y"], *([None, None, y] for y in LINE.y[:8])]
    book = load_workbook(workbook(tmp_path / "t.xlsx", data=rows))
    for cells, value in {"A3:A6": "north", "A7:A10": "south", "B3:B4": 2, "B5:B10": 5}.items():
        book.active[cells[:2]] = value
        book.active.merge_cells(cells)
    book.active.merge_cells("A1:C1")
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx").x.T.tolist() == [[0] * 4 + [1] * 4, [2] * 2 + [5] * 6]


def test_an_ods_file_is_read_unless_it_merges_rows(tmp_path):
    def ods(spanned):
        number = '<table:table-cell office:value-type="float" office:value="{}"{}/>'.format
        word = '<table:table-cell office:value-type="string" office:string-value="{}"/>'.format
        span = f' table:number-rows-spanned="{spanned}"'
        rows = [word("x") + word("y"), *(number(x, span) + number(y, "") for x, y in LINE.values)]
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        with ZipFile(tmp_path / "t.ods", "w") as parts:
            parts.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            parts.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            parts.writestr("content.xml", f'<table:table table:name="data">{body}</table:table>')
        return tmp_path / "t.ods"

    np.testing.assert_array_equal(read(ods(1)).x[:, 0], X)
    with pytest.raises(sweep.InputError, match="merged across rows"):
        read(ods(2))


def test_no_typed_cell_passes_for_another_type(tmp_path):
    def column(values):
        rows = [["t", "y"], *zip(values, LINE.y, strict=False)]
        return workbook(tmp_path / "t.xlsx", data=rows)

    dates = [date(2021, 1, day) for day in range(1, 9)]
    with pytest.raises(sweep.InputError, match=r"row 10.*'44205' is not a date"):
        read(column([*dates, 44205]), x="t")
    assert read(column([*dates, 44205]), x="t", missing=44205).dropped == 1
    with pytest.raises(sweep.InputError, match=r"row 7.*'2021-01-01.*' is not a number"):
        read(column([1.5, 2, 8, 3, 4, dates[0]]))
    with pytest.raises(sweep.InputError, match="'#DIV/0!' is not a number"):
        read(column([1.5, 2, 8, 3, 4, "#DIV/0!"]))
    spans = [timedelta(hours=hours) for hours in (1, 30, 2.5, 50)]
    assert read(column(spans)).x.ravel().tolist() == [3600, 108_000, 9000, 180_000]
    assert read(column([time(8, 30), time(0, 1), time(23)])).x.ravel().tolist() == [
        30600,
        60,
        82800,
    ]


@pytest.mark.parametrize(
    ("start", "step", "form"),
    [
        ("1948-03-14", "400D", "%d/%m/%y"),
        ("1990-03-14", "400D", "%m-%d-%y"),
        ("1955-03-14", "400D", "%d-%b-%y"),
        ("2024-03-20", "50min", "%m/%d/%Y %I:%M %p"),
        ("2024-03-20 11:00", "401s", "%d.%m.%y %H:%M:%S"),
        ("2024-03-20", "50min", "%Y-%m-%d %I:%M:%S%p"),
        ("2024-03-20", "50min", "%Y/%m/%d %H:%M"),
        ("2024-03-20 00:00+02:00", "50min", "%Y-%m-%dT%H:%M:%S%z"),
        ("2024-03-20", "9D", "%B %d, %Y"),
    ],
)
def test_written_times_are_the_typed_ones(file, start, step, form):
    times = pd.date_range(start, periods=30, freq=step)
    written, typed = read(file(LINE.assign(t=times.strftime(form))), x="t"), LINE.assign(t=times)
    np.testing.assert_allclose(written.x, read(typed, x="t").x, rtol=1e-14)
    later = tables.read_test(file(LINE.assign(t=times.strftime(form))[:1]), written.schema)
    assert later.x[0] == written.x[0]


def test_dates_that_stay_unclear_take_an_option(file):
    unclear = file(LINE[:9].assign(t=[f"0{day}/02/2024" for day in range(1, 10)]))
    assert np.diff(read(unclear, x="t", date_format="%d/%m/%Y").x.ravel()).tolist() == [1] * 8
    packed = file(LINE[:3].assign(t=[20240131, 20240201, 20240202]))
    assert np.diff(read(packed, x="t", date_format="%Y%m%d").x.ravel()).tolist() == [1, 1]
    century = file(LINE.assign(t=[f"25/03/{year:02}" for year in range(0, 90, 3)]))
    with pytest.raises(sweep.InputError, match="two centuries"):
        read(century, x="t")
    assert len(read(century, x="t", accept="years").y) == 30
    with pytest.raises(sweep.InputError, match=r"no text repeats.*`date_format`"):
        read(file(LINE.assign(t=[f"day {day}" for day in range(30)])), x="t")


def test_the_last_date_of_all_is_read_and_doubted(file):
    ends = [*(date(2020, 1, day) for day in range(1, 30)), date(9999, 12, 31)]
    frame = LINE.assign(t=ends)
    for source in frame, file(frame), pa.table(frame), pl.DataFrame(frame.to_dict("list")):
        assert read(source).columns == ["x"]
        with pytest.raises(sweep.InputError, match="9999-12-31 looks like a code"):
            read(source, x="t")
        assert read(source, x="t", missing="9999-12-31").dropped == 1
    stamps = pl.DataFrame(LINE.assign(t=0).to_dict("list") | {"t": [datetime(9999, 12, 31)] * 30})
    assert read(stamps).columns == ["x"]


def test_units_and_clock_times_are_numbers(file):
    def column(values, **options):
        return read(file(LINE[: len(values)].assign(v=values)), **options)

    table = column(["37.6 mm", "40 mm", "?", "1,200.5 mm"], x="v")
    assert (table.x.ravel().tolist(), table.notes()[1]) == (
        [37.6, 40, 1200.5],
        "columns used: v (in mm)",
    )
    assert column(["5km/h", "1e2km/h", "7km/h"]).x[:, 1].tolist() == [5, 100, 7]
    assert column(["1:30:00", "26:00:05", "0:00:09"], x="v").x.ravel().tolist() == [5400, 93605, 9]
    assert column(["12:10 AM", "1:00 pm", "12:00 PM"], x="v").x.ravel().tolist() == [
        600,
        46800,
        43200,
    ]
    for labels in ["5 mm", "2 cm", "7 mm", "9 mm"], ["1A", "2A", "3A", "4A"]:
        assert column(labels).columns == ["x"]
    with pytest.raises(sweep.InputError, match="'3x' is not a number"):
        column(["1", "2", "3x", "4"])
    with pytest.raises(sweep.InputError, match="'4 cm' is not in mm"):
        tables.read_test(file(LINE[:1].assign(v="4 cm")), table.schema)


def test_identifiers_come_back_as_they_were(file, command, tmp_path):
    def predicted(path):
        status, out, err = command("fit", path, *PLAIN, "--predict", path)
        assert status == 0, err
        return pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)

    long = [10**18 + i for i in range(29)]
    for ids in pa.array([*long, None]), pa.array([*map(Decimal, long), None]):
        parquet.write_table(pa.table(LINE).append_column("id", ids), tmp_path / "t.parquet")
        assert predicted(tmp_path / "t.parquet").id.tolist() == [*map(str, long), ""]
        assert read(tmp_path / "t.parquet", group="id").groups.tolist() == [*range(29)]
    frame = LINE.assign(id=[str(i - 1) for i in range(30)], zip=[f"{97 * i:05}" for i in range(30)])
    assert predicted(file(frame))[["id", "zip"]].equals(frame[["id", "zip"]].astype(str))
    assert read(file(frame.assign(zip=["00123", "10115"] * 15))).schema.inputs[1].levels == (
        "00123",
        "10115",
    )


def test_categories_of_numbers_stay_categories(tmp_path):
    frame = LINE.assign(region=pd.Categorical([3, 1, 2] * 10))
    frame.to_parquet(tmp_path / "t.parquet")
    of_polars = pl.DataFrame(LINE.to_dict("list") | {"region": ["3", "1", "2"] * 10})
    for source in (
        tmp_path / "t.parquet",
        pa.table(frame),
        of_polars.cast({"region": pl.Categorical}),
    ):
        assert read(source).schema.inputs[1].levels == ("1", "2", "3")


def test_a_folder_of_parts_is_one_table(tmp_path):
    LINE.assign(site=["a", "b"] * 15).to_parquet(tmp_path / "parts", partition_cols=["site"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    table = read(tmp_path / "parts")
    assert (table.columns, sorted(table.y)) == (["x", "site"], sorted(LINE.y))


def test_an_identifier_that_repeats_marks_groups():
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(30), 4)
    x = rng.normal(size=(30, 40))[patient] + 0.05 * rng.normal(size=(120, 40))
    frame = pd.DataFrame(x).assign(y=5 * rng.normal(size=30)[patient] + rng.normal(size=120))
    frame = frame.assign(ward_id=np.arange(120) % 12, patient_id=patient)
    with pytest.warns(sweep.TableWarning):
        grouped, split = (sweep.fit(frame, "y", split_copies=each) for each in (False, True))
    assert "splits keep each of the 30 groups of patient_id on one side" in grouped.notes
    assert split.cv_error < 0.3 * frame.y.var() < 0.7 * frame.y.var() < grouped.cv_error
    assert read(frame, x="0").grouped_by == "patient_id"
    assert read(frame, ignore=["patient_id", "ward_id"]).groups is None


def test_a_default_throws_away_little_of_a_table():
    def lacking(rows, **options):
        return read(LINE.assign(z=X[::-1] * np.where(np.arange(30) < rows, np.nan, 1)), **options)

    few, many, most = lacking(3), lacking(8), lacking(25)
    assert (few.dropped, few.schema.impute) == (3, False)
    assert (many.dropped, many.notes()[1]) == (0, "values imputed: z (8)")
    assert (most.dropped, most.notes()[2]) == (0, "columns left out: z (mostly missing)")
    assert (lacking(25, impute=False).dropped, lacking(25, x=["x", "z"]).dropped) == (25, 0)
    with pytest.warns(sweep.TableWarning, match=r"values imputed: x \(10\)"):
        sweep.fit(LINE.assign(x=[*[np.nan] * 10, *X[10:]]), "y", regularizer="ridge", lam=1)


def test_a_counter_is_no_input_even_where_it_is_the_only_one():
    frame = LINE[["y"]].assign(rownames=range(1, 31))
    with pytest.raises(sweep.InputError, match=r"rownames \(row counter\) in `x`"):
        read(frame)
    assert read(frame, x="rownames").columns == ["rownames"]


def test_an_open_quote_in_a_large_file_is_refused(file):
    text = with_notes({3: '"2 inch'}) + "1.5,2.5,some longer note\n" * 200_000
    with pytest.raises(sweep.InputError, match="a quote is left open, pass `quotes=False`"):
        read(file(text))
