"""Trying a user's objects before a run: are they unchanged, and are their results reproducible?

Tasks share out the trials by the clock, each to a copy of the objects. So a result must depend on
its trial alone, and not on earlier calls or on chance that the seed does not govern.
"""

import pickle
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sweep.errors import InputError
from sweep.problems.user import is_noisy
from sweep.regularizers import Estimator
from sweep.spec import Spec
from sweep.trials import Cells, KnownTargetDraws, Trial, Trials
from sweep.user_code import UserCode

from .fingerprints import blocks, codes_at, discrepancy
from .probes import MOST_TRIALS, Probe, as_record, curves_to_probe, refuse_changed, while_cheap
from .reproducing import one_trial
from .threads import numerical_work

SECONDS_FOR_CURVES = 10.0  # for one trial of each
SECONDS_FOR_MORE = 1.0  # for further trials, and again for each check

_SAME_MACHINE = 1e-12  # A library's threads may add in another order each time.
_TRIALS_TO_VARY = 64
_TRIALS_OF_ESTIMATORS = 4  # Their fits are slow, and a change shows in nearly every one.
_TRIALS_OF_ONE_TARGET = 24  # One fixed target fails them all with a chance of 2⁻²⁴.

_CHANGED = (
    "Its old and new trials cannot be averaged. Undo the change, or pass `overwrite`, or give it "
    "a new version and choose a new path, where `reuse` copies what does not depend on it"
)


class Vetting(NamedTuple):
    """A task for one worker."""

    recorded: dict[str, list[Probe]]  # by the cube whose trials the run would take over
    trials: int  # that new probes may choose among, or 0 if none are wanted

    def do(self, spec: Spec, is_cancelled: Callable[[], bool] | None = None) -> dict[str, Any]:
        """Refuse the objects by `InputError`, or give any new probes for the cube to keep.

        It is short, so it does not look at whether it is still wanted.
        """
        for cube, probes in self.recorded.items():
            refuse_changed(spec, probes, cube, _CHANGED)
        if not self.trials:
            return {}
        with numerical_work():
            return as_record(_new_probes(spec, self.trials))


def _fresh(spec: Spec) -> Spec:
    return spec.with_code(UserCode.private_copy)


def _new_probes(spec: Spec, trials: int) -> list[Probe]:
    """Probe a spec's objects, and refuse those that no run should use."""
    curves = curves_to_probe(spec)
    regularizers = len({labels["regularizer"] for labels in curves})
    count = min(trials, max(MOST_TRIALS // len(curves), 2))
    if all(isinstance(code.instance, Estimator) for code in spec.user_code()):
        count = min(count, _TRIALS_OF_ESTIMATORS)

    # The first trial of each curve, on a fresh copy of the objects.
    firsts = []
    for i, labels in enumerate(while_cheap(curves, regularizers, SECONDS_FOR_CURVES)):
        # Curves share their random numbers, so only other trials can reach other rare branches.
        start = i * count % (trials - count + 1)
        empty = Probe(labels, spec.tuning, range(start, start), {})
        _check_applicable(spec, empty.cells(spec))
        firsts.append(empty.extended(_fresh(spec), range(start, start + 1)))

    # The further trials, all on one copy. The curves take turns, so each gets its share of time.
    probes, used = list(firsts), _fresh(spec)
    turns = ((block, i) for block in blocks(range(1, count)) for i in range(len(probes)))
    for block, i in while_cheap(turns, regularizers, SECONDS_FOR_MORE):
        start = probes[i].numbers.start
        probes[i] = probes[i].extended(used, range(start + block.start, start + block.stop))

    for first in while_cheap(firsts, regularizers, SECONDS_FOR_MORE):
        _check_repeats(spec, used, first)
    if spec.problem.code:
        _check_draws_vary(used, [first.cells(used) for first in firsts[::regularizers]], trials)
        _check_one_target(used, firsts[0].cells(used))
    for first in firsts[:regularizers]:
        _check_global_seeding(used, first)
    return probes


def _check_applicable(spec: Spec, cells: Cells) -> None:
    """Refuse a rule or metric that cannot apply, where only a trial of a user's problem tells."""
    if not (spec.problem.code and spec.needs_fits):
        return
    with one_trial(_fresh(spec), cells, 0) as fits:
        if not fits:
            return  # The run checks each trial that it does draw.
        for metric in spec.metrics.values():
            metric.check(fits.draws)
    for rule in spec.rules.values():
        rule.check_size(spec.problem.at(cells).size_of(fits.draws))


def _check_repeats(spec: Spec, used: Spec, first: Probe) -> None:
    """Refuse an object whose used copy does not give what a fresh copy gave."""

    def differing(copy: Spec) -> list[UserCode]:
        again = first.run(copy)
        gaps = {
            name: discrepancy(first.results[name], again[name], _SAME_MACHINE) for name in again
        }
        codes = codes_at(spec, first.labels["regularizer"])
        return [code for code in codes if (gaps[code.identity] > 0).any()]

    if not (codes := differing(used)):
        return
    code, where = codes[0], f"trial {first.numbers[0]} at {first.cells(spec).describe()}"
    fault = f"{code} gave other results when {where} was run again"
    source = "the given rng" if code.kind == "problem" else "a generator that each call seeds"
    if code in differing(_fresh(spec)):
        raise InputError(
            f"{fault}, so no run could be reproduced or resumed. It uses randomness that is not "
            f"seeded, or state outside the object. Take all randomness from {source}"
        )
    raise InputError(
        f"{fault} after others, so the cube would depend on the order of the work. It keeps state "
        f"between calls, such as a warm start or a generator. Start each call afresh, and take all "
        f"randomness from {source}"
    )


def _check_draws_vary(spec: Spec, curves: list[Cells], trials: int) -> None:
    """Refuse a `draw` that gives one trial again and again, unless that is what it means to do.

    A fixed design without noise does mean to. So it takes two of three signs: `rng` is unused,
    the trial is noisy, and no other curve varies either.
    """
    tried = while_cheap(curves, 2, SECONDS_FOR_MORE)
    repeated = [(cells, _only_trial(spec, cells, trials)) for cells in tried]
    none_varies = all(trial for _, trial in repeated)
    for cells, trial in repeated:
        if trial and sum([none_varies, is_noisy(trial), not _uses_rng(spec, cells)]) >= 2:
            raise InputError(
                f"{spec.problem.code}: draw() gives the same trial every time at "
                f"{cells.describe()}, so its error bars would be 0. Take all randomness from the "
                "rng that it is given, and seed no generator of your own for the noise"
            )


def _only_trial(spec: Spec, cells: Cells, trials: int) -> Trial | None:
    """The first trial of a curve, if those that follow are all the same."""
    first = None
    for number in range(min(trials, _TRIALS_TO_VARY)):
        with one_trial(spec, cells, number) as fits:
            if not fits:
                return None
        trial = fits.draws.trial(0, 0)
        first = first or trial
        if not all(map(np.array_equal, vars(first).values(), vars(trial).values())):
            return None
    return first


def _check_one_target(spec: Spec, cells: Cells) -> None:
    """Refuse bias and variance on a test set whose target changes from one draw to the next.

    With one target, two data sets' fits do as well on each other's test rows as on their own. So
    it is a toss of a coin in each trial whether they do worse, and this looks for a long run.
    """
    if all(metric.of_one_fit for metric in spec.metrics.values()):
        return
    for number in range(_TRIALS_OF_ONE_TARGET):
        with one_trial(spec, cells, number) as fits:
            if not fits or isinstance(fits.draws, KnownTargetDraws):
                return
            ours, theirs = fits.paths.predictors, fits.twin.paths.predictors
            on_own_rows = fits.excess(ours) + fits.twin.excess(theirs)
            on_other_rows = fits.excess(theirs) + fits.twin.excess(ours)
        if np.nansum(on_other_rows - on_own_rows) <= 0:
            return
    raise InputError(
        f"{spec.problem.code} draws another target each time at {cells.describe()}, so bias and "
        "variance have no second data set of one target. Fix the target, or give a truth and sigma2"
    )


def _uses_rng(spec: Spec, cells: Cells) -> bool:
    assert spec.problem.code
    rng = Trials(spec.seed, range(1)).generator(0)
    before = pickle.dumps(rng)
    spec.problem.code.call("draw", rng, **cells.labels)
    return pickle.dumps(rng) != before


def _check_global_seeding(spec: Spec, probe: Probe) -> None:
    """Refuse an object that seeds a global generator. Alone it repeats, but threads share that."""

    def states_after(code: UserCode) -> tuple[bytes, bytes]:
        np.random.random(), random.random()  # Only seeding can undo these steps.
        probe.run(spec, [code.identity])
        return pickle.dumps(np.random.get_state()), pickle.dumps(random.getstate())

    for code in codes_at(spec, probe.labels["regularizer"]):
        of_numpy, of_python = np.random.get_state(), random.getstate()
        first, second = states_after(code), states_after(code)
        np.random.set_state(of_numpy)
        random.setstate(of_python)
        if first[0] == second[0] or first[1] == second[1]:
            raise InputError(
                f"{code} seeds a global generator, as np.random.seed does. Trials that run side by "
                "side would take each other's numbers from it. Use a generator of the call's own, "
                "such as np.random.default_rng(seed)"
            )
