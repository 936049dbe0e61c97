"""Run every benchmark, or those named: `python -m benchmarks [NAME]...`."""

import os
import platform
import sys
from importlib import import_module

NAMES = (
    "ridge",
    "lasso",
    "wide",
    "losses",
    "penalties",
    "rules",
    "study",
    "parallel",
    "busy",
    "driver",
    "startup",
    "growth",
    "shapes",
    "scale",
    "bucket",
    "listing",
    "fits",
    "tables",
    "classifiers",
    "own",
    "estimators",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"unknown benchmark {unknown.pop()!r}; choose from {', '.join(NAMES)}")
    for library in "OMP", "OPENBLAS", "MKL":
        os.environ[f"{library}_NUM_THREADS"] = "1"
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in sys.argv[1:] or NAMES:
        print(f"\n== {name}", flush=True)
        import_module(f"benchmarks.{name}").main()
