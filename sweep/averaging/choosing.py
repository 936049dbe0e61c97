"""Measuring the fits of some trials, and scoring what each rule chooses among them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints
from sweep.errors import FitError
from sweep.rules import NO_CHOICE, Evidence
from sweep.spec import Spec
from sweep.trials import Fits

from .variables import (
    LOG_LAM,
    POSITIVE_LAM,
    RULE,
    SCORING_NOISE,
    TRAINING_NOISE,
    measures,
    measures_of_one_fit,
)


class Choices(NamedTuple):
    """What the rules' tallies gain from some trials, by name."""

    by_batch: dict[str, Floats]  # (trial, response, rule), still to be weighted and summed
    pooled: dict[str, Floats]  # the same
    summed: dict[str, Floats]  # (response, rule, component)
    settings: Ints  # (trial, response, rule), with the first in place of none


def measure_all(spec: Spec, fits: Fits, but: Collection[str] = ()) -> dict[str, Floats]:
    """Each measure that the metrics take (trial, response, setting), by the name of its tally.

    One that is of each coefficient has a last axis, with NaN for those that these fits lack.
    """
    for metric in spec.metrics.values():
        metric.check(fits.draws)
    measured, applicable = {}, measures(spec, fits.draws.cells.regularizer)
    for name, measure in measures(spec).items():
        if name in but:
            continue
        if measure.per_coefficient:
            measured[name] = np.full((*fits.failed.shape, spec.coefficients), np.nan)
            if name in applicable:
                _fill(measured[name], measure.compute(fits), fits)
            continue
        if name in applicable:
            values = measure.compute(fits).reshape(*fits.draws.weight.shape, -1)
        else:
            values = np.full(fits.failed.shape, np.nan)
        measured[name] = fits.where_fitted(values) if measure.of_each_fit else values
    return measured


def _fill(padded: Floats, values: Floats, fits: Fits) -> None:
    count, most = values.shape[3], padded.shape[3]
    if count > most:
        raise FitError(
            f"a trial has {count} weights, and no first trial had over {most}; "
            "a metric of each coefficient needs the same columns in all the trials of a cell"
        )
    padded[~fits.failed, :count] = values[~fits.failed]


def choose(spec: Spec, fits: Fits, measured: dict[str, Floats], sample_noise: bool) -> Choices:
    """Let each rule choose, given `measure_all`. The `sample_noise` takes a round of trials."""
    evidence, rules, draws = Evidence(spec.problem, fits), spec.rules.values(), fits.draws
    settings = np.stack([rule.choose(evidence) for rule in rules], axis=2)
    has_failed = settings == NO_CHOICE
    settings[has_failed] = 0
    scored = [(rule.scorer(evidence), settings[..., [i]]) for i, rule in enumerate(rules)]
    chosen = [(scorer, fits.paths.predictors.pick(setting)) for scorer, setting in scored]
    summed = {}
    if sample_noise:
        scores = [scorer.eout_and_sample_noise(fit) for scorer, fit in chosen]
        eouts, noises = zip(*scores, strict=True)
        scoring, training = (np.concatenate(each, axis=1) for each in zip(*noises, strict=True))
        summed = {RULE + SCORING_NOISE: scoring, RULE + TRAINING_NOISE: training}
    else:
        eouts = tuple(fits.eout_of(fit, scorer) for scorer, fit in chosen)
    by_batch = {RULE + "eout": np.concatenate(eouts, axis=2)}
    trial, response = np.arange(len(settings))[:, None, None], np.arange(settings.shape[1])[:, None]
    for name in measures_of_one_fit(spec):
        by_batch[RULE + name] = measured[name][trial, response, settings]
    lams = draws.cells.tuning.get("lam", np.zeros(1))  # Only a λ above 0 enters the mean.
    lam = lams[settings % len(lams)]
    pooled = {LOG_LAM: np.log(np.where(lam > 0, lam, 1.0)), POSITIVE_LAM: (lam > 0).astype(float)}
    for values in *by_batch.values(), *pooled.values():
        values[has_failed] = np.nan
    return Choices(by_batch, pooled, summed, settings)
