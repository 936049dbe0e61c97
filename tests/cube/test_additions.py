"""Variables and files that a user has saved into a cube, as the cube grows."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweep
from sweep.averaging import Summation
from tests.support import assert_same_bits, contents, small, whole

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

LAM = [0.1, 1, 10]


def spec(tables=None, **grid):
    return small(16, 0, tables, **{"regularizer": "ridge", "qf": 4, "lam": LAM} | grid)


@pytest.fixture(scope="module")
def made(run, tmp_path_factory):
    run(spec(), path := tmp_path_factory.mktemp("made") / "cube.zarr")
    return path


@pytest.fixture
def cube(made, path):
    return shutil.copytree(made, path)


def test_every_type_keeps_its_values_through_two_growths(run, cube):
    old, moments = (
        sweep.open(cube).load(),
        pd.date_range("2024", periods=3, freq="86400000000001ns"),
    )
    with_missing = {
        "gap": old.eout - old.ein,
        "single": ("lam", np.float32([1, 2, 3])),
        "packed": (
            "lam",
            [0.5, 1, 1.5],
            {},
            {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1},
        ),
        "moment": ("lam", moments),
        "day": ("lam", pd.date_range("2024", periods=3), {}, {"dtype": "int32"}),
        "took": ("lam", pd.to_timedelta([1, 2, 3], "s").as_unit("ns")),
        "weight_batch": (("lam", "mine"), np.eye(3)),  # The ledger has one of this name.
        "least": old.eout.min("lam"),
    }
    without = {
        "is_low": old.eout < 0.1,
        "count": ("lam", [2**62 + 1, 0, -3], {"units": "fits"}),
        "note": ("lam", ["small", "", "große"]),
        "remark": ("lam", np.array(["a", "bb", "ccc"], object)),
    }
    xr.Dataset(with_missing | without, attrs={"by": "me"}).to_zarr(cube, mode="a")
    (cube / "eout" / "notes.txt").write_text("mine")
    mine = sweep.open(cube)[[*with_missing, *without]].load()

    run(spec(lam=[*LAM, 3]), cube)
    run(spec(lam=[0, *LAM, 3], sigma2=[0, 0.2, 0.5]), cube)
    assert whole(cube)
    assert (cube / "eout" / "notes.txt").read_text() == "mine"
    for ds in sweep.open(cube), xr.open_zarr(cube, chunks=None):
        assert_same_bits(ds[list(mine)].sel(lam=LAM, sigma2=[0, 0.5]), mine)
        assert [ds[name].dtype for name in mine] == [mine[name].dtype for name in mine]
        assert (ds.by, ds["count"].units) == ("me", "fits")
        new = ds.sel(lam=[0, 3], sigma2=0.2)
        assert all(new[name].isnull().all() for name in with_missing)
        assert not any(value for name in without for value in new[name].values.flat)
        assert json.loads(ds.is_low.filled_at) == {"lam": [3, 0], "sigma2": [0.2]}


@pytest.mark.parametrize(
    ("name", "dim", "tables", "cause"),
    [
        ("variance", "lam", {"metrics": "variance"}, "name of your .*variance"),
        ("Variance", "lam", {"metrics": "variance"}, "name of your .*Variance"),
        ("rule_lam", "lam", {"rules": "aic"}, "name of your .*rule_lam"),
        ("rule", "rule", {"rules": "aic"}, "name of your .*rule"),
        ("score", "rule", {"rules": "aic"}, "'rule', which is a dimension of .*score"),
        ("score", "f1", {"metrics": "f1"}, "'f1', which is a dimension of .*score"),
    ],
)
def test_a_clash_is_refused_before_anything_changes(run, made, cube, name, dim, tables, cause):
    xr.Dataset({name: (dim, [1, 2, 3])}).to_zarr(cube, mode="a")
    before = contents(cube.parent)
    for options in {}, {"reuse": made}:
        with pytest.raises(sweep.InputError, match=cause):
            run(spec(tables), cube, **options)
    with pytest.raises(sweep.InputError, match=f"not the cube's: {name}"):
        run(spec(tables), cube, overwrite=True)
    assert contents(cube.parent) == before


def test_a_folder_of_a_users_files_is_not_taken_for_a_new_metric(run, cube):
    (cube / "f1").mkdir()
    (cube / "f1" / "figure.png").write_text("mine")
    with pytest.raises(sweep.InputError, match=r"name of your .*f1"):
        run(spec({"metrics": "f1"}), cube)


def test_a_clash_that_is_saved_during_the_growth_is_refused_too(run, cube, monkeypatch):
    real, mine = Summation.sum, xr.Dataset({"f1": ("lam", [1, 2, 3])})

    def save_first(self, block):
        if block.start == 0:
            mine.to_zarr(cube, mode="a")
        return real(self, block)

    with monkeypatch.context() as patch, pytest.raises(sweep.InputError, match="name of your"):
        patch.setattr(Summation, "sum", save_first)
        run(spec({"metrics": "f1"}), cube)
    (cube / "f1").rename(cube / "my_f1")
    grown = run(spec({"metrics": "f1"}), cube)
    assert grown.my_f1.values.tolist() == [1, 2, 3]
    assert grown.f1.notnull().all()


def test_a_variable_of_the_wrong_length_is_named_and_the_cube_still_opens(run, cube, command):
    sound = sweep.open(cube).load()
    xr.Dataset({"score": ("lam", [1, 2])}).to_zarr(cube.with_name("other"))
    (cube.with_name("other") / "score").rename(cube / "score")
    status, out, _ = command("status", cube)
    assert (status, "score has 2 places along lam" in out) == (1, True)
    with pytest.warns(UserWarning, match="score has 2 places"):
        assert_same_bits(sweep.open(cube), sound)
    with pytest.raises(sweep.InputError, match="score has 2 places"):
        run(spec(lam=[*LAM, 3]), cube)


def test_a_variable_that_is_removed_does_not_come_back_as_fill_values(run, cube):
    xr.Dataset({"score": ("lam", [1, 2, 3])}).to_zarr(cube, mode="a")
    shutil.rmtree(cube / "score")
    assert not whole(cube)
    run(spec(), cube)
    assert whole(cube)
    assert "score" not in xr.open_zarr(cube)
