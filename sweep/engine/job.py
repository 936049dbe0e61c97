"""Trials that some curves are to gain together, and the sums of those that are done."""

import json
from collections import defaultdict, deque
from typing import Any, NamedTuple

import numpy as np

from sweep.averaging import Summation
from sweep.spec import Region, Spec
from sweep.trials import Sums, SumTree

_PLAN, _EARLIER = "plan", "earlier"


class JobPlan(NamedTuple):
    """What a job computes."""

    curves: list[int]  # of its group, in row-major order
    start: int  # the trials that they have
    stop: int  # and those that they are to have

    patches: bool = False
    """Whether it only fills in what another cube's copy of the curves lacks."""

    only: tuple[str, list[int]] | None = None
    """The places on one tuning axis that it is limited to."""
    forecast: list[float] | None = None
    """With a precision: each curve's relative half-width at `stop`, as earlier trials predict."""


class Job:
    """A plan under way. Its `region` holds its curves, which are the responses in `kept`."""

    def __init__(self, spec: Spec, group: Region, plan: JobPlan) -> None:
        self.plan = plan
        self.region, self.kept = _enclosing(spec, group, plan.curves)
        if plan.only:
            self.region[plan.only[0]] = plan.only[1]
        self.summation = Summation(spec, spec.cells_in(self.region))
        self.cells = self.summation.cells

        self.earlier: Sums | None = None
        """The sums of the trials before `plan.start`, as the cube's means give them."""

        self.tree = SumTree()
        """The exact sums of the trials since."""

        self.unassigned = deque([range(plan.start, plan.stop)])
        self.seconds_a_trial: float | None = None

    @property
    def done(self) -> int:
        """How many trials its curves have, in order or not."""
        return self.plan.start + sum(map(len, self.tree.blocks))

    @property
    def is_done(self) -> bool:
        return self.done >= self.plan.stop

    def unbroken_total(self, more_than: int) -> tuple[int, Sums] | None:
        """The most trials that are done without a gap, and their sums."""
        blocks = self.tree.unbroken(self.plan.start)
        if not blocks or blocks[-1].stop <= more_than:
            return None
        sums = self.summation.expand(self.tree.total(blocks))
        return blocks[-1].stop, self.earlier.plus(sums) if self.earlier else sums

    def checkpoint(self) -> dict[str, Any]:
        """The job as arrays, which `restored` takes back."""
        parts = {f"{block.start}:{block.stop}": sums for block, sums in self.tree.blocks.items()}
        if self.earlier and parts:
            parts[_EARLIER] = self.earlier
        arrays = {
            f"{part}/{kind}/{name}": array
            for part, sums in parts.items()
            for kind, by_name in sums._asdict().items()
            for name, array in by_name.items()
        }
        return arrays | {_PLAN: np.array(json.dumps(self.plan))}

    @classmethod
    def restored(cls, spec: Spec, group: Region, checkpoint: dict[str, Any]) -> "Job":
        plan = JobPlan(*json.loads(str(checkpoint.pop(_PLAN))))
        if plan.only:  # JSON has made a list of it, which would equal no new plan's tuple.
            axis, places = plan.only
            plan = plan._replace(only=(axis, places))
        job = cls(spec, group, plan)
        parts: dict[str, Sums] = defaultdict(Sums.empty)
        for path, array in checkpoint.items():
            part, kind, name = path.split("/")
            getattr(parts[part], kind)[name] = array
        job.earlier = parts.pop(_EARLIER, None)
        for part, sums in parts.items():
            job.tree.add(range(*map(int, part.split(":"))), sums)
        job.unassigned = deque(job.tree.gaps(range(plan.start, plan.stop)))
        return job


def _enclosing(spec: Spec, group: Region, curves: list[int]) -> tuple[Region, Any]:
    """The least region that holds some curves of a group, and which of its responses they are."""
    region, shape = dict(group), [len(group[axis]) for axis in spec.shared_axes]
    if len(curves) == np.prod(shape):
        return region, slice(None)
    places_in_region = []
    for axis, in_group in zip(spec.shared_axes, np.unravel_index(curves, shape), strict=True):
        used, in_region = np.unique(in_group, return_inverse=True)
        region[axis] = [group[axis][i] for i in used]
        places_in_region.append(in_region)
    region_shape = [len(region[axis]) for axis in spec.shared_axes]
    return region, np.ravel_multi_index(places_in_region, region_shape)
