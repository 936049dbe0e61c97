"""A user's objects may edit their arguments in place."""

import numpy as np
import pytest

from tests.support import (
    Shrink,
    assert_same_bits,
    data_spec,
    gaussian,
    in_memory,
    outliers,
    random_table,
    small,
)


def wipe(*arguments):
    for argument in arguments:
        for part in vars(argument).values() if hasattr(argument, "__dict__") else [argument]:
            if isinstance(part, np.ndarray):
                part[...] = 7


def objects(afterwards):
    """A regularizer, a metric and a rule, which hand their arguments to `afterwards`."""

    class Regularizer(Shrink):
        def path(self, Z, y, lam):
            w = super().path(Z, y, lam)
            afterwards(Z, y, lam)
            return w

        def omega(self, w):
            penalty = w @ w
            afterwards(w)
            return penalty

    class Metric:
        name, version = "everything", "1"

        def __call__(self, trial, w):
            total = w.sum(axis=1) + sum(np.sum(v) for v in vars(trial).values() if v is not None)
            afterwards(trial, w)
            return total

    class Rule:
        name, version = "mine", "1"

        def __call__(self, training, w):
            error = training.held_out_error([0, 1])
            criterion = error + (w @ training.Z[0] - training.y[0]) ** 2 + training.rss / 100
            afterwards(training, w, error)
            return criterion

    return Regularizer(), Metric(), Rule()


@pytest.mark.parametrize("problem", ["polynomial", "gaussian", "table", "own"])
def test_editing_arguments_changes_nothing_else(problem, saved):
    def cube(afterwards):
        regularizer, metric, rule = objects(afterwards)
        grid = {"regularizer": [regularizer, "elastic_net"], "l1_ratio": [0.2, 0.8], "lam": [1, 5]}
        written = {
            "polynomial": small(16, qf=4, **grid),
            "gaussian": gaussian(16, rho=0.5, **grid),
            "table": data_spec(saved(random_table()), 16, **grid),
            "own": outliers(16, n=20, share=0, **grid),
        }[problem]
        return in_memory(written | {"metrics": [metric], "rules": [rule, "cv2"]})

    assert_same_bits(cube(wipe), cube(lambda *arguments: None))
