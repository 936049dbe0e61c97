"""Reading a y of classes or counts, and the weights and offsets beside it."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from sweep import InputError, tables

X = [0.3, 1.7, 0.9, 2.4, 1.1, 0.2, 3.1, 1.9]


def frame_of(y, **others):
    return pd.DataFrame({"x": X, "y": (y * 8)[:8]} | {k: (v * 8)[:8] for k, v in others.items()})


def read(frame, **options):
    return tables.read(frame, tables.Options.read({"y": "y"} | options))


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    ("y", "options", "loss", "classes", "first"),
    [
        ([1, 0], {}, "logistic", (0, 1), [1, 0]),
        ([2.0, 1.0], {}, "logistic", (1, 2), [1, 0]),
        ([0.5, -0.5], {}, "logistic", (-0.5, 0.5), [1, 0]),
        ([True, False], {}, "logistic", (False, True), [1, 0]),
        (["TRUE", "false"], {}, "logistic", (False, True), [1, 0]),
        (["Yes", "no", "Yes", " YES ", "No", "no"], {}, "logistic", ("no", "Yes"), [1, 0, 1, 1, 0]),
        (["0", "0", "some"], {}, "logistic", ("0", "some"), [0, 0, 1]),
        (["yes", "?", "no"], {}, "logistic", ("no", "yes"), [1, 0, 1]),
        ([1, 0, -9], {"missing": -9}, "logistic", (0, 1), [1, 0, 1]),
        (["cat", "Bat", "ant"], {}, "multinomial", ("ant", "Bat", "cat"), [2, 1, 0]),
        ([10, 9, 2], {"loss": "multinomial"}, "multinomial", (2, 9, 10), [2, 1, 0]),
        (["2", "1", "3+"], {"loss": "multinomial"}, "multinomial", ("1", "2", "3+"), [1, 0, 2]),
        (["Aa", "aa", "AA"], {"category": "y"}, "multinomial", ("AA", "Aa", "aa"), [1, 2, 0]),
        ([10, 9, 2], {"category": "y"}, "multinomial", (2, 9, 10), [2, 1, 0]),
        ([1, 0], {"loss": "squared"}, "squared", (), [1, 0]),
        ([1, 0], {"exposure": "w"}, "poisson", (), [1, 0]),
        ([3, 1, 2], {}, "squared", (), [3, 1, 2]),
    ],
)
def test_y_settles_the_loss_and_the_classes(saved, as_file, y, options, loss, classes, first):
    frame = frame_of(y, w=[1.5, 2.5])
    source = saved(frame) if as_file else frame
    table = read(source, **options)
    assert (table.schema.loss.name, repr(table.schema.classes)) == (loss, repr(classes))
    assert table.y[: len(first)].tolist() == first
    np.testing.assert_array_equal(tables.read_test(source, table.schema).y, table.y)


@pytest.mark.parametrize(
    ("y", "w", "options", "cause"),
    [
        (["yes"], [1], {}, "only the class 'yes'"),
        ([1], [1], {"loss": "logistic"}, "only the class 1"),
        ([1, 0], [1, 0], {"weight": "w", "loss": "logistic"}, "only the class 1"),
        ([*"abcdefgh"], [1], {}, "8 different values in 8 rows"),
        (X, [1], {"loss": "multinomial"}, "too many to be classes"),
        ([0, 1, 2], [1], {"loss": "logistic"}, "has 3 classes .0, 1, 2.*multinomial"),
        (["yes", "no", "yes."], [1], {}, "row 3: .*'yes.' differs .* only in punctuation"),
        (["yes", "no"], [1], {"loss": "squared"}, "'yes' is not a number.*set `loss`"),
        ([3, -1, 2], [1], {"loss": "poisson"}, "needs a y of 0 or more, not -1"),
        ([0], [1], {"loss": "poisson"}, "no count above 0"),
        (X, [1, -2], {"weight": "w"}, "row 2: in column 'w', '-2' is negative"),
        (X, [0], {"weight": "w"}, "every row .* has a weight or an exposure of 0"),
        (X, ["heavy"], {"weight": "w"}, "'heavy' is not a number"),
        ([3, 1], [1, -2], {"exposure": "w"}, "row 2: in column 'w', '-2' is negative"),
        ([3, 1], [1, 0], {"exposure": "w"}, "row 2: .* no exposure, and yet the row has a count"),
        (["yes", "no"], [1], {"exposure": "w"}, "'yes' is not a number"),
        ([*"abc"], [1], {"offset": "w"}, "multinomial loss takes no `offset`"),
        (X, [1], {"offset": "w", "exposure": "w"}, "at most one of"),
        (X, [1], {"weight": "y"}, "both y and the weight"),
        (X, [1], {"loss": "logit"}, "did you mean 'logistic'"),
    ],
)
def test_refusals_name_their_cause(y, w, options, cause):
    with pytest.raises(InputError, match=cause):
        read(frame_of(y, w=w), **options)


@pytest.mark.parametrize(("first", "later"), [(["no", "yes"], "maybe"), ([1, 2], 3)])
def test_a_test_table_may_lack_a_class_but_not_add_one(first, later):
    schema = read(frame_of(first)).schema
    assert tables.read_test(frame_of(first[1:]), schema).y.tolist() == [1] * 8
    with pytest.raises(InputError, match=f"row 3: .*'{later}' is not one of the classes"):
        tables.read_test(frame_of([*first, later]), schema)


def test_later_tables_have_their_own_weights_and_exposures(tmp_path):
    frame = frame_of([3, 0, 1, 5], w=[2, 1, np.nan, 3, 0, 1, 1, 1], t=[1.5, 0, 2, 4])
    table = read(frame, weight="w", exposure="t")
    for each in table, tables.read_test(frame, table.schema):
        assert (each.columns, each.dropped, each.weight.tolist()) == (["x"], 1, [2, 3, 1, 1])
        np.testing.assert_array_equal(each.offset, np.log([1.5, 4, 2, 4]))
        assert {"rows of weight 0 skipped: 1", "rows of no exposure skipped: 2"} < {*each.notes()}

    new = pd.DataFrame({"t": [2, 0, np.nan], "x": 1.0})
    new = tables.read_new(new, table.schema, tables.Dialect())
    np.testing.assert_array_equal(new.offset, [np.log(2), -np.inf, np.nan])
    assert new.can_predict.tolist() == [True, True, False]
    with pytest.raises(InputError, match="unknown column 't'"):
        tables.read_new(frame[["x"]], table.schema, tables.Dialect())

    frame.fillna(1).to_csv(tmp_path / "first.csv", header=False, index=False)
    frame[["x", "t"]].to_csv(tmp_path / "new.csv", header=False, index=False)
    schema = read(tmp_path / "first.csv", y=2, weight=3, offset=4).schema
    assert tables.read_new(tmp_path / "new.csv", schema, tables.Dialect()).offset[0] == 1.5


def test_a_few_whole_numbers_get_a_note_of_other_losses():
    def note(y):
        return "".join(each for each in read(frame_of(y)).notes() if "`loss" in each)

    assert "'poisson'" in note([0, 1, 2]) and "'multinomial'" in note([0, 1, 2])
    assert "'poisson'" not in note([-1, 1, 2]) and "'multinomial'" in note([-1, 1, 2])
    assert not note([0, 1.5, 2])


def test_a_row_counter_gives_sorted_classes_away():
    frame = pd.DataFrame({"k": range(8), "x": X, "y": [*"bbbaaacc"]})
    with pytest.raises(InputError, match="is sorted by 'y'"):
        read(frame)


@pytest.mark.parametrize("seed", range(4))
def test_rows_of_categories_that_tie_by_chance_are_not_copies(seed):
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(1500, 1))
    levels = np.digitize(hidden + rng.normal(size=(1500, 3 + 2 * seed)), [-1.5, 1.2])
    frame = pd.DataFrame(np.array(["low", "usual", "high"])[levels]).add_prefix("q")
    assert read(frame.assign(y=(levels == 2).any(axis=1))).groups is None


def test_oversampled_rows_are_copies_in_a_sparse_table_too():
    rng = np.random.default_rng(0)
    source = np.r_[:100, rng.integers(10, size=50)]
    x = (rng.normal(size=(100, 30)) * (rng.random((100, 30)) < 0.3))[source]
    for stored in x, csr_array(x):
        np.testing.assert_array_equal(tables.copies(stored, (source < 10) * 1.0), source)


def test_one_later_column_does_not_serve_two_whose_names_differ_in_case():
    frame = pd.DataFrame({"t": [1.5, 2, 4], "T": [7, 3.5, 1], "y": [0.5, 3, 2]})
    schema, lacking = read(frame).schema, frame[["t", "y"]]
    with pytest.raises(InputError, match="both columns 't' and 'T'"):
        tables.read_test(lacking, schema)
    with pytest.raises(InputError, match="both columns 't' and 'T'"):
        tables.read_new(lacking, schema, tables.Dialect())
