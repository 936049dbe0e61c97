"""A tile while it is being filled: the sums of its groups, and the chunks that show them."""

from collections import defaultdict, deque
from typing import Any

import numpy as np

from sweep import averaging
from sweep.averaging import Summation
from sweep.cube import Record, Store, Tile, Writer
from sweep.spec import Region, Spec
from sweep.trials import Sums, SumTree

from . import plan

_EARLIER = "earlier"


class Group:
    """Curves that are computed together, and how far their trials have come."""

    def __init__(self, spec: Spec, region: Region, shown: int) -> None:
        self.region, self.summation = region, Summation(spec, spec.cells_in(region))
        self.cells = self.summation.cells
        self.key = ",".join(f"{part.start}:{part.stop}" for part in region.values())

        self.shown = shown
        """The trials whose means are in the chunks."""

        self.earlier: tuple[int, Sums] | None = None
        """How many trials a finished run had left, and their sums as its means give them."""

        self.tree = SumTree()
        """The exact sums of the trials since."""

        self.unassigned: deque[range] = deque()
        self.seconds_a_trial: float | None = None

    @property
    def _first(self) -> int:
        return self.earlier[0] if self.earlier else 0

    @property
    def done(self) -> int:
        """How many trials are summed, in order or not."""
        return max(self.shown, self._first + sum(map(len, self.tree.blocks)))

    def missing(self, target: int) -> deque[range]:
        return deque(self.tree.gaps(range(self._first, target)))

    def unshown_total(self) -> tuple[int, Sums] | None:
        """The most trials that are done without a gap, and their sums, if they are not shown."""
        blocks = self.tree.unbroken(self._first)
        if not blocks or blocks[-1].stop <= self.shown:
            return None
        sums = self.summation.expand(self.tree.total(blocks))
        return blocks[-1].stop, self.earlier[1].plus(sums) if self.earlier else sums

    def checkpoint(self) -> dict[str, Any]:
        """The sums, as arrays with names that `restore` can read."""
        parts = {f"{block.start}:{block.stop}": sums for block, sums in self.tree.blocks.items()}
        if self.earlier and parts:
            parts[f"{_EARLIER}:{self.earlier[0]}"] = self.earlier[1]
        return {
            f"{self.key}/{trials}/{kind}/{name}": array
            for trials, sums in parts.items()
            for kind, arrays in sums._asdict().items()
            for name, array in arrays.items()
        }

    def restore(self, checkpoint: dict[str, Any]) -> None:
        """Take back the sums from this group's arrays, which are named without its key."""
        parts: dict[str, Sums] = defaultdict(lambda: Sums({}, {}))
        for path, array in checkpoint.items():
            trials, kind, name = path.split("/")
            getattr(parts[trials], kind)[name] = array
        for trials, sums in parts.items():
            start, stop = trials.split(":")
            if start == _EARLIER:
                self.earlier = int(stop), sums
            else:
                self.tree.add(range(int(start), int(stop)), sums)


class OpenTile:
    """The state of one tile in memory. It starts from the tile's last commit, if there is one."""

    def __init__(self, spec: Spec, store: Store, tile: Tile, record: Record | None) -> None:
        self.tile, self._spec, self._layout = tile, spec, store.manifest.layout
        self._target, self._origin = store.manifest.trials, self._layout.region(tile)
        names = list(self._layout.variables)
        saved: dict[str, dict[str, Any]] = defaultdict(dict)  # the checkpoint, by group
        if record:
            self.chunks = {
                n: chunk.copy() for n, chunk in store.chunks(tile, record, names).items()
            }
            for path, array in store.checkpoint(tile, record).items():
                key, _, rest = path.partition("/")
                saved[key][rest] = array
        else:
            self.chunks = {name: self._layout.empty_chunk(name) for name in names}
        self.groups = [
            self._group(region, saved) for region in plan.groups(spec, self._layout, tile)
        ]
        self._groups_left = sum(group.done < self._target for group in self.groups)
        self.has_changed = False

    def _group(self, region: Region, saved: dict[str, dict[str, Any]]) -> Group:
        counts = self.chunks["trials"][self._place(region)]
        shown = int(counts.max()) if counts.min() == counts.max() else 0
        group = Group(self._spec, region, shown)
        if group.key in saved:
            group.restore(saved[group.key])
        elif 0 < shown < self._target:
            values = {name: self._read(name, group) for name in self.chunks}
            group.earlier = shown, averaging.sums_behind(self._spec, values, shown)
        if shown < self._target:
            group.unassigned = group.missing(self._target)
        return group

    def _place(self, region: Region) -> tuple[slice, ...]:
        """Where a region is within the tile's chunks."""
        starts = (whole.start for whole in self._origin.values())
        return tuple(
            slice(part.start - start, part.stop - start)
            for part, start in zip(region.values(), starts, strict=True)
        )

    def _own_cells(self, name: str, group: Group) -> tuple[slice, ...]:
        """A group's part of a chunk, with one place on each tuning axis that changes nothing."""
        idle = self._spec.tuning.keys() - {"lam", *group.cells.parameters}
        inner_dims = self._layout.variables[name].inner_dims
        return *self._place(group.region), *(slice(1 if d in idle else None) for d in inner_dims)

    def _read(self, name: str, group: Group) -> Any:
        """A variable of a group, shaped as `averaging.finish` gives it."""
        inner_dims = self._layout.variables[name].inner_dims
        last = [self._layout.sizes[dim] for dim in inner_dims if dim in ("batch", "component")]
        return self.chunks[name][self._own_cells(name, group)].reshape(
            group.cells.responses, -1, *last
        )

    def _show(self, group: Group, trials: int, sums: Sums) -> None:
        place = self._place(group.region)
        for name, values in averaging.finish(self._spec, group.cells, sums, trials).items():
            shape = self.chunks[name][self._own_cells(name, group)].shape
            self.chunks[name][place] = values.reshape(shape) if np.ndim(values) else values
        group.shown = trials
        if trials >= self._target:
            group.earlier, group.tree = None, SumTree()

    def add(self, group: Group, block: range, sums: Sums) -> None:
        """Take in a block of trials."""
        self.has_changed = True
        group.tree.add(block, sums)
        if group.done >= self._target:
            self._groups_left -= 1
            self._refresh(group)

    def replace(self, group: Group, trials: int, values: dict[str, Any]) -> None:
        """Show means from elsewhere in a group's cells. The tile must then be committed."""
        for name, chunk in self.chunks.items():
            chunk[self._place(group.region)] = values[name]
        group.shown, group.earlier, group.tree = trials, None, SumTree()

    def _refresh(self, group: Group) -> None:
        if total := group.unshown_total():
            self._show(group, *total)

    @property
    def is_complete(self) -> bool:
        return not self._groups_left

    @property
    def progress(self) -> float:
        """The mean number of trials that are done for a curve."""
        done = sum(group.done * group.cells.responses for group in self.groups)
        return done / self._layout.curves(self.tile)

    def commit(self, writer: Writer) -> Record:
        """Store the means of all trials that are done in order, and the exact sums of all."""
        checkpoint: dict[str, Any] = {}
        for group in self.groups:
            self._refresh(group)
            checkpoint |= group.checkpoint()
        record = writer.commit(self.tile, self.chunks, checkpoint, self.progress)
        self.has_changed = False
        return record
