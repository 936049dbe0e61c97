"""Plain text and JSON, and what `status` and a dry run print."""

import json
import math
from collections.abc import Sequence
from typing import Any

from sweep.cube import Manifest, Survey
from sweep.engine import Estimate
from sweep.engine.progress import duration


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def to_json(value: Any) -> str:
    """Strict JSON, which has null for NaN and infinity."""
    strict = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return json.dumps(strict, indent=2, ensure_ascii=False)


def estimate(planned: Estimate) -> str:
    size = (
        f"{planned.size / 1e9:,.1f} GB" if planned.size >= 1e9 else f"{planned.size / 1e6:.3g} MB"
    )
    how, seconds = "at most" if planned.is_at_most else "about", planned.core_seconds
    hours = f"{how} {seconds / 3600:.2g} ({duration(seconds)} on one core)"
    rows = [
        ("cells", f"{planned.cells:,}"),
        ("trials a cell", f"{planned.trials:,}"),
        ("tasks to run", f"{planned.tasks:,}"),
        ("size on disk", size),
        ("core-hours", hours),
    ]
    return aligned(rows)


def status(path: str, manifest: Manifest, survey: Survey) -> str:
    layout = manifest.layout
    state = "whole" if survey.whole else "damaged" if survey.damage else "unfinished"
    finished = layout.cells() - sum(map(layout.cells, survey.unfinished))
    done = f"{math.floor(100 * survey.progress)}% of {survey.target:,} trials a cell are done"
    if manifest.precision:
        done = f"it runs to a precision of {manifest.precision:g}, or to {survey.target:,} trials"
    lines = [
        f"{path} is {state}: {done}, and {finished:,} of {layout.cells():,} cells are complete",
        *["A commit or a growth is under way, or was cut short."] * survey.mid_commit,
        *survey.damage[:10],
    ]
    if len(survey.damage) > 10:
        lines.append(f"and {len(survey.damage) - 10:,} more")
    if not survey.whole:
        lines.append("If no run is going on, run the same `sweep run` command again.")
    return "\n".join(lines)


def aligned(rows: Sequence[Sequence[str]], widths: list[int] | None = None) -> str:
    """Rows in columns. `widths` carries those of earlier rows, and is updated."""
    widths = [] if widths is None else widths
    needed = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[:] = map(max, needed, widths or needed)
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
