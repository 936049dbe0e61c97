"""The error and the scores of a classifier or a count model, against the truth on new rows.

Run as a module, this prints the table on classes and counts of docs/table-errors.md.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import sweep

NEW_ROWS = 10_000


class Population(NamedTuple):
    """Normal inputs, of which up to three make a linear predictor with this standard deviation."""

    loss: str
    rows: int
    inputs: int
    spread: float
    intercept: float = 0.0
    clumping: float = 0.0  # the standard deviation of a hidden term in each log rate
    options: dict = {}  # noqa: RUF012

    def draw(self, rng, rows):
        x = rng.normal(size=(rows, self.inputs))
        eta = self.intercept + self.spread * x[:, :3] @ [0.8, 0.48, 0.36]
        if self.loss == "multinomial":
            scores = self.spread * x[:, :3] + [0, 0, self.intercept]
            y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        elif self.loss == "poisson":
            y = rng.poisson(np.exp(eta + self.clumping * rng.normal(size=rows)))
        else:
            y = (rng.random(rows) < expit(eta)).astype(int)
        return pd.DataFrame(x).add_prefix("x").assign(y=y)

    def fitted(self, seed):
        """A model with its true error as the test error. Its table has every class."""
        rng = np.random.default_rng([seed, self.rows, self.inputs])
        while (frame := self.draw(rng, self.rows)).y.nunique() < 2 + (self.loss == "multinomial"):
            pass
        with warnings.catch_warnings(action="ignore", category=sweep.TableWarning):
            test = self.draw(rng, NEW_ROWS)
            return sweep.fit(frame, "y", loss=self.loss, test=test, **self.options)


POPULATIONS = {
    "two classes, 30 × 8, noise": Population("logistic", 30, 8, 0),
    "two classes, 100 × 5, 6% rare": Population("logistic", 100, 5, 1, -3.2),
    "counts, 30 × 3": Population("poisson", 30, 3, 0.7, 0.5),
    "two classes, 30 × 3": Population("logistic", 30, 3, 1.5),
    "two classes, 30 × 3, strong": Population("logistic", 30, 3, 4),
    "two classes, 30 × 60": Population("logistic", 30, 60, 2),
    "two classes, 40 × 5, 10% rare": Population("logistic", 40, 5, 1, -2.6),
    "two classes, 100 × 10": Population("logistic", 100, 10, 1.5),
    "two classes, 100 × 5, nearly separable": Population("logistic", 100, 5, 12),
    "two classes, 300 × 5, 3% rare": Population("logistic", 300, 5, 1, -4),
    "three classes, 60 × 5": Population("multinomial", 60, 5, 1.5),
    "three classes, 100 × 5, 5% rare": Population("multinomial", 100, 5, 1, -2.5),
    "counts, 30 × 8, noise": Population("poisson", 30, 8, 0, 1),
    "counts, 100 × 5, mostly 0": Population("poisson", 100, 5, 0.7, -2.5),
    "counts, 100 × 5, overdispersed": Population("poisson", 100, 5, 0.5, 1.5, 0.5),
}


def study(name, tables=100):
    """Over many tables: the true over the printed error, the interval's misses, and the scores."""
    found = pd.json_normalize([POPULATIONS[name].fitted(seed).summary() for seed in range(tables)])
    is_above = found.test_error > found.cv_error + 2 * found.cv_error_se
    figures = {
        "ratio": found.test_error.mean() / found.cv_error.mean(),
        "above": is_above.mean(),
    }
    for score in "error_rate", "auc":
        if f"scores.{score}" in found:
            figures[score] = (found[f"scores.{score}"] - found[f"test_scores.{score}"]).mean()
    return figures


@pytest.mark.slow
@pytest.mark.parametrize("name", list(POPULATIONS)[1:3])
def test_the_interval_holds_and_the_scores_do_not_flatter(name):
    found = study(name, tables=30)
    assert found["above"] <= 0.1
    assert found["ratio"] == pytest.approx(1, abs=0.2)
    assert found.get("auc", 0) < 0.05
    assert found.get("error_rate", 0) > -0.1


if __name__ == "__main__":
    for name in sys.argv[1:] or POPULATIONS:
        found = study(name)
        scores = (f"{found[key]:+.2f}" if key in found else "" for key in ("error_rate", "auc"))
        cells = name, f"{found['ratio']:.2f}", f"{found['above']:.0%}", *scores
        print(f"| {' | '.join(cells)} |", flush=True)
