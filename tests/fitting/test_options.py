"""`fit`'s options are declared once, and every way of giving them takes the same ones."""

import inspect
import re
import warnings

import pytest
from sklearn.base import clone

import sweep
from sweep.problems.table.problem import Data
from tests.support import random_table

PARAMETERS = inspect.signature(sweep.fit).parameters


def test_the_command_has_a_flag_for_each_option_of_fit(command):
    flags = set(re.findall(r"^  --([\w-]+)", command("fit", "--help")[1], re.MULTILINE))
    names = {flag.replace("-", "_") for flag in flags}
    assert PARAMETERS.keys() - names == {"table", "cross_validate", "seed", "client", "progress"}
    assert names - PARAMETERS.keys() == {"predict", "report", "format"}


def test_fit_takes_and_documents_each_key_of_data():
    documented = re.findall(r"^(\w+) : ", inspect.getdoc(sweep.fit), re.MULTILINE)
    assert documented == list(PARAMETERS)
    assert Data.model_fields.keys() - PARAMETERS.keys() == {"path", "sha256"}


def test_the_estimator_has_fits_defaults_and_can_be_cloned():
    defaults = sweep.SweepRegressor().get_params()
    assert len(defaults) == 11
    assert defaults.keys() - sweep.SweepClassifier().get_params().keys() == {"loss"}
    assert defaults == {name: PARAMETERS[name].default for name in defaults}
    copy = clone(sweep.SweepRegressor("lasso", degree=[1, 2]))
    assert copy.get_params() == defaults | {"regularizer": "lasso", "degree": [1, 2]}


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="degre"):
        sweep.fit(random_table(), "y", degre=2)
    with pytest.raises(TypeError, match="budget"):
        sweep.SweepRegressor(budget=2)


def test_a_warning_points_at_the_callers_line():
    table = random_table()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sweep.TableWarning)
        sweep.fit(table.assign(leak=2 * table.y), "y", regularizer="ridge", lam=1)
    assert {each.filename for each in caught} == {__file__}
