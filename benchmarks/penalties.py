"""Paths a second of MCP, SCAD and the group lasso, beside skglm and grpreg at their defaults.

grpreg always centres, and makes each group's columns orthonormal. So all solvers are given columns
that are already so, and each is timed on its fits alone, in CPU time.
"""

import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from skglm import datafits, penalties, solvers

from sweep.observations import Observations
from sweep.regularizers import built_in

from .common import report
from .wide import grid_of_lam, problems

TARGETS = {(100, 10): 5, (500, 100): 2, (100, 1000): 2}
CONCAVITY = {"mcp": 3.0, "scad": 3.7, "group_lasso": 3.0}
GRPREG = {"mcp": "grMCP", "scad": "grSCAD", "group_lasso": "grLasso"}
SECONDS = 0.5


def problem(n, p, size):
    """A design (column, point) whose groups are orthonormal, y at ten SNRs, and 100 λ."""
    design, y = (each[0] - each[0].mean(axis=1, keepdims=True) for each in problems(n, p))
    basis = np.linalg.qr(design.reshape(-1, size, n).mT).Q
    design = np.sqrt(n) * basis.mT.reshape(p, n)
    return design, y, grid_of_lam(design[None], y[None]) / np.sqrt(size)


def per_path(solve, paths):
    """The time of a path, after one call to compile, and that call's result."""
    result, start, calls = solve(), time.process_time(), 0
    while time.process_time() - start < SECONDS:
        solve()
        calls += 1
    return (time.process_time() - start) / (calls * paths), result


def ours(name, design, y, lam, size):
    regularizer = built_in()[name]
    if size > 1:
        regularizer = replace(regularizer, groups=tuple(np.arange(len(design)) // size))
    data = Observations(design[None], y[None], wants_d_eff=np.zeros(1, bool))
    seconds, found = per_path(lambda: regularizer.paths(data, lam, np.ones(len(design))), len(y))
    return seconds, found.weights.of(0, 0)


def skglm(name, design, y, lam, size):
    p, n = design.shape
    starts, columns = np.arange(0, p + 1, size, dtype=np.int32), np.arange(p, dtype=np.int32)

    def path(target):
        w, eta, found = np.zeros(p), np.zeros(n), []
        for alpha in lam[::-1] / (2 * n):
            if size > 1:
                loss = datafits.QuadraticGroup(starts, columns)
                penalty = penalties.WeightedGroupL2(
                    alpha, np.full(p // size, size**0.5), starts, columns
                )
            else:
                kind = penalties.MCPenalty if name == "mcp" else penalties.SCAD
                loss, penalty = datafits.Quadratic(), kind(alpha, CONCAVITY[name])
            solver = (solvers.GroupBCD if size > 1 else solvers.AndersonCD)(fit_intercept=False)
            w = solver.solve(design.T, target, loss, penalty, w, eta)[0]
            found.append(w.copy())
        return found[::-1]

    seconds, found = per_path(lambda: [path(each) for each in y[::3]], len(y[::3]))
    return seconds, np.array(found[0])


def grpreg(name, design, y, lam, size):
    with TemporaryDirectory() as folder:
        for file, array in {"z": design, "y": y, "lam": lam}.items():
            array.tofile(Path(folder, file))
        script = os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_suffix(".R")
        numbers = *design.shape[::-1], len(y), size, CONCAVITY[name], SECONDS
        seconds = subprocess.check_output([*script, folder, GRPREG[name], *map(str, numbers)])
        return float(seconds), np.fromfile(Path(folder, "w")).reshape(len(lam), -1)[::-1]


def violation(name, design, y, lam, size, w):
    """The worst miss of stationarity on the first response, as a fraction of λ."""
    slope = (2 * (y[0] - w @ design) @ design.T / lam[:, None]).reshape(len(lam), -1, size)
    w, end = w.reshape(slope.shape), CONCAVITY[name]
    length = np.linalg.norm(w, axis=2, keepdims=True)
    in_thresholds = length * 2 * design.shape[1] / lam[:, None, None]
    pull = (
        size**0.5 if size > 1 else np.clip((end - in_thresholds) / (end - (name == "scad")), 0, 1)
    )
    at_zero = np.linalg.norm(slope, axis=2, keepdims=True) - pull
    return np.where(length > 0, abs(slope - pull * w / np.maximum(length, 1e-300)), at_zero).max()


def main():
    for name in CONCAVITY:
        for (n, p), target in TARGETS.items():
            size = 5 if name == "group_lasso" else 1
            given = name, *problem(n, p, size), size
            found = {"sweep": ours(*given), "skglm": skglm(*given), "grpreg": grpreg(*given)}
            for solver, (seconds, w) in found.items():
                gap = np.median(abs(w - found["sweep"][1]).max(axis=1))
                figures = f"{seconds * 1e3:.3g} ms, {violation(*given, w):.0e} λ, {gap:.0e}"
                report(f"{name}, {n} × {p}, {solver}: a path, violation, median gap", figures)
            ratio = min(found["skglm"][0], found["grpreg"][0]) / found["sweep"][0]
            report(f"  paths a second against the faster peer (target {target}×)", f"{ratio:.1f}×")
