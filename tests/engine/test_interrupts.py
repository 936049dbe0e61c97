"""An interrupt can come between any two lines. Running again must then give the same bits."""

import os
import shutil
import sys
import threading
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from sweep.cube import commits, store, writer
from sweep.cube.folder import Folder
from sweep.engine import driver
from sweep.engine.backlog import Backlog
from sweep.engine.tiles import OpenTile
from tests.support import assert_same_bits, small, whole

ONE_GROUP = {"regularizer": "lasso", "qf": 4, "sigma2": [0, 0.5], "lam": [0.1, 1]}

# Each is the spec of the cube that is there before, and that of the run to interrupt.
STORIES = {
    "precision": (None, small(80, **ONE_GROUP) | {"precision": 0.01}),
    "growth": (small(16, **ONE_GROUP), small(48, **ONE_GROUP | {"lam": [0.1, 1, 3]})),
}

# The way from a task's result to the disk. Only a precision gives a group one job after another.
ENDING_A_JOB = [OpenTile.add, OpenTile._end_job, OpenTile._choose_job]
COMMITTING = [
    driver.drive,
    *(Backlog.take_in, Backlog._close_if_complete, Backlog.commit, Backlog._commit),
    Backlog._changing.__wrapped__,
    *(OpenTile._show, OpenTile._copy, OpenTile.next_commit),
    *(commits.CommitQueue.put, commits.CommitQueue._wait_for, commits.CommitQueue.close),
    *(commits.make_commit, Folder.commit),
]


@contextmanager
def tracing(is_watched, at_each_line):
    """Watch some functions in the driver's own thread, and in those that commit."""

    def in_a_frame(frame, event, _):
        if event == "line":
            at_each_line((Path(frame.f_code.co_filename).name, frame.f_lineno))
        return in_a_frame

    def at_a_call(frame, *_):
        if not is_watched(frame.f_code):
            return None
        is_ours = threading.current_thread().name.startswith(("MainThread", "sweep-commit"))
        return in_a_frame if is_ours else None

    before = sys.gettrace(), threading.gettrace()
    sys.settrace(at_a_call)
    threading.settrace(at_a_call)
    try:
        yield
    finally:
        sys.settrace(before[0])
        threading.settrace(before[1])


def interrupt_at(line, visit):
    visits = Counter()

    def at_each_line(reached):
        visits[reached] += 1
        if reached == line and visits[line] == visit:
            raise KeyboardInterrupt

    return at_each_line


def interrupt_every_line(run, folder, story, is_watched):
    """Interrupt each line halfway through its visits. Gives the share that a run came to again."""
    first, spec = STORIES[story]
    if first:
        run(first, folder / "first")

    def fresh_copy():
        shutil.rmtree(folder / "cube", ignore_errors=True)
        return shutil.copytree(folder / "first", folder / "cube") if first else folder / "cube"

    visits, interrupted = Counter(), 0
    expected = run(spec, fresh_copy())  # While solvers load, tasks come back in more pieces.
    with tracing(is_watched, lambda line: visits.update([line])):
        run(spec, fresh_copy())
    for line, count in visits.items():
        path = fresh_copy()
        try:
            with tracing(is_watched, interrupt_at(line, visit=count // 2 + 1)):
                run(spec, path)
        except KeyboardInterrupt:
            interrupted += 1
        try:
            assert_same_bits(run(spec, path), expected)
            assert whole(path)
        except Exception as error:
            error.add_note(f"after an interrupt at {line}")
            raise
    return interrupted / len(visits)


@pytest.fixture
def quick_disk(monkeypatch):
    """No syncing and no metadata for Zarr, which would take most of these hundreds of runs."""

    def only_folders(manifest, *_):
        return {f"{name}/zarr.json": b"" for name in manifest.layout.visible}

    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(writer, "describing_files", only_folders)
    monkeypatch.setattr(store, "unsound_arrays", lambda *_: [])


@pytest.mark.slow
@pytest.mark.usefixtures("tiny_tasks", "quick_disk")
@pytest.mark.parametrize(
    ("story", "functions"), [("precision", ENDING_A_JOB), ("growth", ENDING_A_JOB + COMMITTING)]
)
def test_an_interrupt_at_any_line_changes_no_bit(run, tmp_path, story, functions):
    watched = {id(function.__code__) for function in functions}
    assert interrupt_every_line(run, tmp_path, story, lambda code: id(code) in watched) > 0.9
