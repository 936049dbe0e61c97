"""What a run finds before it writes anything. A dry run starts in the same way."""

from collections import defaultdict
from typing import NamedTuple

from sweep import cube
from sweep.cube import Manifest, Store, Writer
from sweep.errors import InputError
from sweep.files import PathLike
from sweep.spec import Spec

from . import probes
from .plan import manifest_for
from .probes import Probe
from .reuse import obstacles
from .vetting import Vetting


class Start(NamedTuple):
    writer: Writer  # which has not taken the lock yet
    reused: Store | None

    @classmethod
    def of(cls, spec: Spec, path: PathLike, reuse: PathLike | None, overwrite: bool) -> "Start":
        """Refuse whatever can be refused without writing, and without a cluster."""
        storage = cube.storage_at(path)
        for code in spec.user_code():
            code.require()
            code.check_portable()
        reused = Store.at(reuse) if reuse else None
        if reused and f"{storage.address}/".startswith(f"{reused.storage.address}/"):
            raise InputError("`reuse` starts a new cube, so the output must be another path")
        return cls(Writer(storage, manifest_for(spec, storage.local_path), overwrite), reused)

    def vetting(self) -> Vetting:
        """What to check of a user's objects, given the cubes whose trials the run takes over."""
        new, resumed = self.writer.manifest, self.writer.resumed
        recorded: dict[str, list[Probe]] = defaultdict(list)
        trials = new.trials
        if resumed:
            own, address = resumed.manifest, str(resumed.storage)
            recorded[address] += _probes_that_apply(own, new)
            if own.differences(new):
                stopped_growth = cube.latest_manifest(resumed.storage)
                if stopped_growth and not stopped_growth.differences(new):
                    recorded[address] += _probes_that_apply(stopped_growth, new)
                trials = max(trials, own.trials)
            elif own.probes and trials <= own.trials:
                trials = 0
        if self.reused and not obstacles(self.reused.manifest, new):
            recorded[str(self.reused.storage)] += _probes_that_apply(self.reused.manifest, new)
        return Vetting(dict(recorded), trials)


def _probes_that_apply(old: Manifest, new: Manifest) -> list[Probe]:
    redefined = old.redefined(new).items()
    return [
        probe
        for probe in probes.from_record(old.probes)
        if not any(probe.labels.get(axis) in labels for axis, labels in redefined)
    ]
