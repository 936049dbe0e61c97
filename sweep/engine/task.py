"""A task: some trials to sum, for about as long as the driver has planned."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sweep import kernels, notes
from sweep.averaging import Summation
from sweep.spec import Region, Spec
from sweep.trials import BATCHES, Sums, SumTree, aligned_blocks, power_of_two
from sweep.user_code import UserCode

from .reproducing import reproducible_errors
from .threads import numerical_work

STEP_SECONDS = 0.25
"""A task looks at the clock, and at whether it is still wanted, about this often."""
_OVERRUN = 1.25  # A task that is nearly done on time may finish.


class Subtask(NamedTuple):
    """Some trials of one group."""

    region: Region
    trials: range
    seconds_a_trial: float | None  # a guess


class Task(NamedTuple):
    """Subtasks to do in order. What is not done soon after `seconds` goes back to the driver."""

    subtasks: list[Subtask]
    seconds: float

    def do(self, spec: Spec, is_cancelled: Callable[[], bool] = lambda: False) -> "list[Outcome]":
        """Sum the subtasks, until they are done or the time is up. At least one step is done."""
        spec = spec.with_code(UserCode.private_copy)
        deadline = time.monotonic() + _OVERRUN * self.seconds

        def must_stop() -> bool:
            return time.monotonic() > deadline or is_cancelled()

        outcomes: list[Outcome] = []
        with numerical_work():
            for subtask in self.subtasks:
                is_late = bool(outcomes) and must_stop()
                with notes.collected() as noted:
                    outcome = Outcome({}, 0.0) if is_late else _sum(spec, subtask, must_stop)
                outcomes.append(replace(outcome, notes=noted))
        return outcomes


@dataclass(frozen=True)
class Outcome:
    """The first trials of a subtask, which may be all or none of them."""

    blocks: dict[range, Sums]
    seconds_a_trial: float  # in the last step, apart from compiling
    notes: Mapping[str, int] = field(default_factory=dict)  # and how often each was made


def _sum(spec: Spec, subtask: Subtask, must_stop: Callable[[], bool]) -> Outcome:
    summation = Summation(spec, spec.cells_in(subtask.region))
    tree, trials = SumTree(), subtask.trials
    # The guess may come from a far quicker group, so the first step stays short.
    step = min(STEP_SECONDS / subtask.seconds_a_trial, BATCHES) if subtask.seconds_a_trial else 1
    while True:
        block = next(aligned_blocks(trials, max(power_of_two(step), summation.shortest_block)))
        started = kernels.jit.working_clock()
        with reproducible_errors(spec, summation.cells, block):
            tree.add(block, summation.sum(block))
        seconds_a_trial = max(kernels.jit.working_clock() - started, 1e-6) / len(block)
        trials, step = trials[len(block) :], STEP_SECONDS / seconds_a_trial
        if not trials or must_stop():
            return Outcome(tree.blocks, seconds_a_trial)
