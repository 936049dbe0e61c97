"""What users hand on holds no rows of their table, and none of their machine's folders."""

import copy
import pickle
import shutil
from pathlib import Path

import joblib
import numpy as np
import pytest

import sweep
from sweep.spec import locations
from tests.support import assert_same_bits, contents, data_spec, random_table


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


def test_a_cube_holds_no_absolute_path_and_finds_its_tables(run, saved, tmp_path, monkeypatch):
    for name in "project", "project/data", "elsewhere":
        (tmp_path / name).mkdir()
    table, test = (saved(random_table(seed=i), f"project/data/{n}.csv") for i, n in enumerate("ab"))
    written, cube = data_spec(table, 16, {"test": test}), tmp_path / "project/cube.zarr"
    run(written, cube)
    run(written, cube, trials=32)
    monkeypatch.chdir(tmp_path / "project")
    ds = sweep.open("cube.zarr").sel(regularizer="ridge").squeeze()
    monkeypatch.chdir(tmp_path / "elsewhere")
    trials = ds.sweep.replay(2)
    np.testing.assert_allclose(ds.sweep.sample(2).eout.T, trials.eout)
    ds.sweep.report(tmp_path / "project/page.html")
    for file, stored in contents(tmp_path / "project").items():
        assert tmp_path.name.encode() not in (stored or b""), file

    alone = sweep.open(shutil.move(cube, tmp_path / "moved.zarr")).sel(regularizer="ridge")
    with pytest.raises(sweep.InputError, match=r"table a\.csv .* in the working folder"):
        alone.sweep.replay(2)
    monkeypatch.chdir(tmp_path / "project/data")
    assert_same_bits(alone.sweep.replay(2), trials)


@pytest.mark.parametrize(
    ("cube", "table", "stored"),
    [
        ("/people/user/study/c.zarr", "/people/user/study/t.csv", "t.csv"),
        ("/people/user/study/out/c.zarr", "/people/user/study/data/t.csv", "../data/t.csv"),
        ("/scratch/c.zarr", "/people/user/t.csv", "t.csv"),
        ("/people/shared/c.zarr", "/people/user/t.csv", "t.csv"),
        (None, "/people/user/t.csv", "t.csv"),
    ],
)
def test_a_stored_path_never_leads_through_the_root_or_a_home(cube, table, stored, monkeypatch):
    monkeypatch.setenv("HOME", "/people/user")
    found = locations.as_stored({"data": {"path": table}}, ["data.path"], cube and Path(cube))
    assert found == {"data": {"path": stored}}


@pytest.mark.parametrize("stored", ["../data/t.csv", "absolute"])
def test_a_relative_path_and_an_earlier_releases_absolute_one_lead_to_the_table(stored, tmp_path):
    table = tmp_path / "data/t.csv"
    for folder in "data", "out":
        (tmp_path / folder).mkdir()
    table.touch()
    record = {"data": {"path": stored.replace("absolute", str(table))}}
    found = locations.as_found(record, ["data.path", "data.test"], tmp_path / "out/c.zarr")
    assert table.samefile(found["data"]["path"])
