"""A tile while it is being filled: its chunks, and the job that each of its groups is on."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sweep import averaging
from sweep.arrays import Floats, Ints
from sweep.cube import Commit, Manifest, Tile
from sweep.spec import Region, Spec
from sweep.trials import Sums

from . import goals, plan
from .job import Job, JobPlan
from .reuse import ReusedCube, ReusedTile


@dataclass(eq=False)
class Group:
    """Curves that share their designs."""

    region: Region
    rows: Ints  # their places in the tile, in row-major order
    job: Job | None = None

    @cached_property
    def key(self) -> str:
        return ",".join(f"{places[0]}+{len(places)}" for places in self.region.values())


class OpenTile:
    """The state of one tile in memory. It starts from any `stored` chunks and checkpoint.

    With a `source`, its curves only catch up with those of that cube. Otherwise they go on to the
    cube's goal. To catch up, a curve is copied if the source has it whole. If not, a job *patches*
    it: the source's trials are run again, for the cells that the source lacks.
    """

    def __init__(
        self,
        spec: Spec,
        manifest: Manifest,
        tile: Tile,
        stored: tuple[dict[str, Any], dict[str, Any]] | None = None,
        source: ReusedCube | None = None,
    ) -> None:
        self.tile, self._spec, self._manifest = tile, spec, manifest
        self._layout = layout = manifest.layout
        self._source = source and ReusedTile(source, tile)
        chunks, checkpoint = stored or ({}, {})
        self.chunks = {name: layout.empty_chunk(name) for name in layout.variables}
        for name, chunk in chunks.items():
            self.chunks[name][...] = chunk
        saved: dict[str, dict[str, Any]] = defaultdict(dict)  # the checkpoint, by group
        for path, array in checkpoint.items():
            key, _, rest = path.partition("/")
            saved[key][rest] = array
        self._by_curve = {
            name: chunk.reshape(-1, *chunk.shape[len(tile) :])
            for name, chunk in self.chunks.items()
        }
        self._has_new_sums = self._has_new_means = False
        self.copied_cells = 0
        self.groups = [
            Group(region, self._rows(region)) for region in plan.groups(spec, layout, tile)
        ]
        for group in self.groups:
            if group.key in saved:
                self._resume(group, Job.restored(spec, group.region, saved[group.key]))
            else:
                self._choose_job(group)
        self._groups_left = sum(map(self.is_busy, self.groups))

    def _resume(self, group: Group, job: Job) -> None:
        """Go on with a job from the checkpoint.

        A cube of format 2 may hold one that is done, so that no task would ever end it.
        """
        if job.is_done and not job.plan.patches:
            self._end_job(group, job)
        else:
            group.job = None if job.is_done else job
            self._choose_job(group)

    def _rows(self, region: Region) -> Ints:
        origin = self._layout.region(self.tile)
        within = (np.subtract(region[axis], origin[axis].start) for axis in origin)
        return np.ravel_multi_index(np.ix_(*within), [*self._layout.tile_shape.values()]).ravel()

    def _trials(self, rows: Ints) -> Ints:
        return self._by_curve["trials"][rows].reshape(len(rows), -1)[:, 0]

    def is_busy(self, group: Group) -> bool:
        """Whether a group has a job of the kind that this tile is open for."""
        return group.job is not None and group.job.plan.patches == bool(self._source)

    @property
    def is_complete(self) -> bool:
        return not self._groups_left

    def _choose_job(self, group: Group, ended: goals.EndedStage | None = None) -> None:
        """Give a group its next job, unless the one that it has still holds."""
        if self._source:
            wanted = self._catch_up(group)
            if wanted is None and not self.is_busy(group):
                return  # Any job that it has is toward the goal, and waits in the checkpoint.
        elif group.job and self.is_busy(group):
            wanted = group.job.plan
        else:
            trials, width = self._trials(group.rows), self._half_width(group.rows)
            wanted = goals.next_plan(self._manifest, trials, width, ended)
        if not group.job or group.job.plan != wanted:
            group.job = wanted and Job(self._spec, group.region, wanted)
        if group.job and group.job.plan.start and not group.job.earlier:
            group.job.earlier = self._sums_behind(group, group.job)

    def _half_width(self, rows: Ints) -> Floats | None:
        if not self._manifest.precision:
            return None
        shape = len(rows), -1, self._spec.path_length
        parts = (
            self._by_curve[name][rows].reshape(shape) for name in ("eout", "eout_se", "reliable")
        )
        failed = self._by_curve["failed"][rows].reshape(shape) if "failed" in self.chunks else 0.0
        eout, error, reliable = parts
        return goals.relative_half_width(eout, error, reliable, np.broadcast_to(failed, eout.shape))

    def _catch_up(self, group: Group) -> JobPlan | None:
        """Copy what the source has whole, and plan to patch what it has in part."""
        assert self._source
        theirs = self._source.trials[group.rows]
        is_behind = theirs > self._trials(group.rows)
        if not is_behind.any():
            return None
        if self._source.is_whole:
            self._copy(group.rows[is_behind])
            group.job = None
            return None
        stop = int(theirs[is_behind].min())
        curves = np.flatnonzero(is_behind & (theirs == stop)).tolist()
        return JobPlan(curves, 0, stop, patches=True, only=self._source.only_missing)

    def _copy(self, rows: Ints) -> None:
        assert self._source
        self._source.copy(rows, self._by_curve)
        self._has_new_means = True
        settings = self._layout.cells() / self._layout.curves()
        self.copied_cells += round(len(rows) * settings * self._source.share_of_settings)

    def _own_cells(self, name: str, job: Job) -> tuple[slice, ...]:
        """One place on each tuning axis that changes nothing for a job, and all of the others."""
        idle = self._spec.tuning.keys() - job.cells.tuning.keys()
        return tuple(slice(1 if dim in idle else None) for dim in self._inner_dims(name))

    def _inner_dims(self, name: str) -> tuple[str, ...]:
        return self._layout.variables[name].inner_dims

    def _sums_behind(self, group: Group, job: Job) -> Sums:
        """The sums of a job's curves so far. Its other responses get those of the first."""
        rows = np.full(job.cells.responses, group.rows[job.plan.curves[0]])
        rows[job.kept] = group.rows[job.plan.curves]
        values = {}
        for name, chunk in self._by_curve.items():
            own = chunk[(rows, *self._own_cells(name, job))]
            per_cell = [dim for dim in self._inner_dims(name) if dim in ("batch", "component")]
            cell_shape = [self._layout.sizes[dim] for dim in per_cell]
            values[name] = own.reshape(len(rows), -1, *cell_shape)
        return averaging.sums_behind(self._spec, values, job.plan.start)

    def _show(self, group: Group, job: Job) -> None:
        """Put the means of a job's trials, as far as they are done in order, into the chunks."""
        rows = group.rows[job.plan.curves]
        total = job.unbroken_total(more_than=0 if job.plan.patches else self._trials(rows).min())
        if not total:
            return
        trials, sums = total
        finished = averaging.finish(self._spec, job.cells, sums, trials)
        averaging.check_room_for_losses(finished, self._by_curve)
        for name, chunk in self._by_curve.items():
            where, curve_shape = self._cells_of(job, name, rows)
            values = finished[name]
            chunk[where] = values[job.kept].reshape(-1, *curve_shape) if np.ndim(values) else values
        self._has_new_means = True

    def _cells_of(self, job: Job, name: str, rows: Ints) -> tuple[Any, list[int]]:
        """The index of a job's cells in a variable, and the shape of one curve's results."""
        dims = self._inner_dims(name)
        shape = list(np.shape(self._by_curve[name][(0, *self._own_cells(name, job))]))
        axis, places = job.plan.only or ("", [])
        if axis not in dims:
            return rows, shape
        shape[dims.index(axis)] = len(places)
        along = [np.arange(self._layout.sizes[dim]) for dim in dims]
        along[dims.index(axis)] = np.array(places)
        return np.ix_(rows, *along), shape

    def add(self, group: Group, block: range, sums: Sums) -> None:
        """Take in a block of a job's trials. Once the job is done, the group gets its next."""
        job = group.job
        assert job
        self._has_new_sums = True
        job.tree.add(block, sums)
        if job.is_done:
            self._end_job(group, job)
            if not self.is_busy(group):
                self._groups_left -= 1

    def _end_job(self, group: Group, job: Job) -> None:
        rows, ended = group.rows[job.plan.curves], self._before_the_stage(group, job.plan)
        self._show(group, job)
        if job.plan.patches:
            self._copy(rows)
        group.job = None
        self._choose_job(group, ended)

    def _before_the_stage(self, group: Group, stage: JobPlan) -> goals.EndedStage | None:
        """What a precision needs to remember, while the chunks still show the stage's start."""
        rows = group.rows[stage.curves]
        if stage.forecast is None or (width := self._half_width(rows)) is None:
            return None
        forecast, spread = np.full((2, len(group.rows)), np.nan)
        forecast[stage.curves] = stage.forecast
        spread[stage.curves] = goals.spreads(width, self._trials(rows))
        return goals.EndedStage(forecast, spread)

    @property
    def has_changed(self) -> bool:
        return self._has_new_sums or self._has_new_means

    def next_commit(self, with_means: bool = True) -> Commit:
        """The jobs' exact sums, and on request their means so far. The caller must queue it."""
        checkpoint: dict[str, Any] = {}
        done = 0.0
        for group in self.groups:
            job, trials = group.job, self._trials(group.rows)
            if job and (job.tree.blocks or job.plan.start):
                # A precision judges a stage against the one before, so that one must stay shown.
                if with_means and not (job.plan.patches or self._manifest.precision):
                    self._show(group, job)
                checkpoint |= {f"{group.key}/{key}": each for key, each in job.checkpoint().items()}
                trials[job.plan.curves] = job.done
            done += trials.sum()
        chunks = self.chunks if self._has_new_means else None
        if chunks and not self.is_complete:  # They go on changing while the commit is made.
            chunks = {name: chunk.copy() for name, chunk in chunks.items()}
        self._has_new_sums = self._has_new_means = False
        return Commit(
            self.tile,
            chunks,
            checkpoint,
            progress=done / self._layout.curves(self.tile),
            has_met_goal=self.is_complete and not self._source,
        )
