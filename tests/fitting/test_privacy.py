"""What users hand on holds no rows of their table, and none of their machine's folders."""

import copy
import pickle

import joblib
import numpy as np
import pytest

import sweep
from tests.support import random_table


def numbers_in(stored, frame):
    """How many of the table's cells are in these bytes, as doubles or as text."""
    cells = frame.to_numpy().ravel().tolist()
    return sum(np.float64(x).tobytes() in stored or repr(x).encode() in stored for x in cells)


@pytest.mark.parametrize("kind", ["model", "estimator"])
def test_a_pickle_a_dump_and_a_copy_hold_no_rows_and_still_predict(kind, saved, tmp_path):
    frame = random_table()
    x = frame.drop(columns="y")
    if kind == "model":
        fitted = sweep.fit(saved(frame), "y")
    else:
        fitted = sweep.SweepRegressor().fit(x, frame.y)
    joblib.dump(fitted, tmp_path / "dump")
    for stored in pickle.dumps(fitted), (tmp_path / "dump").read_bytes():
        assert numbers_in(stored, frame) == 0
        assert str(tmp_path).encode() not in stored
    copies = pickle.loads(pickle.dumps(fitted)), joblib.load(tmp_path / "dump")
    for other in *copies, copy.deepcopy(fitted):
        np.testing.assert_array_equal(other.predict(x), fitted.predict(x))
        with pytest.raises(sweep.InputError, match=r"the model that sweep\.fit returns"):
            getattr(other, "model_", other).report(tmp_path / "page.html")
    assert getattr(fitted, "model_", fitted).search


def test_a_saved_model_holds_no_rows_and_neither_it_nor_its_page_a_path(saved, tmp_path):
    frame = random_table()
    test = saved(random_table(seed=1), "test.csv")
    sweep.fit(saved(frame), "y", test=test, save=tmp_path / "m.json").report(tmp_path / "p.html")
    assert numbers_in((tmp_path / "m.json").read_bytes(), frame) == 0
    for name in "m.json", "p.html":
        assert tmp_path.name.encode() not in (tmp_path / name).read_bytes()
