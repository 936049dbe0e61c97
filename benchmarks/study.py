"""The whole best-subset study of Hastie, Tibshirani and Tibshirani, at 256 repetitions."""

import numpy as np

from .common import laptop, report, timed_run

SETTINGS = {
    "low": (100, 10, 5),
    "medium": (500, 100, 5),
    "high-5": (50, 1000, 5),
    "high-10": (100, 1000, 10),
}
GRID = {
    "regularizer": ["lasso", "relaxed_lasso", "stepwise"],
    "rho": [0, 0.35, 0.7],
    "snr": np.geomspace(0.05, 6, 10),
    "gamma": np.linspace(0, 1, 10),
}
STUDY = {
    "problem": "gaussian",
    "trials": 256,
    "rules": "validation",
    "metrics": ["relative_risk", "nonzeros", "f1"],
}


def main():
    total = 0
    with laptop(2) as pool:
        for name, (n, p, s) in SETTINGS.items():
            seconds = 0
            for pattern in "spaced", "first", "decreasing", "decaying":
                scale = 6 if pattern == "decreasing" else 1  # the size of a true weight
                lam = np.geomspace(scale, 4000 * scale**2, 64)
                grid = GRID | {"n": n, "p": p, "s": s, "lam": lam}
                seconds += timed_run(
                    STUDY | {"grid": grid, "target": {"pattern": pattern}}, pool.client
                )[0]
            report(f"{name}: four patterns, three ρ, ten SNRs, three methods", f"{seconds:.0f} s")
            total += seconds
    report("the whole study, on two threads", f"{total / 60:.1f} min")
