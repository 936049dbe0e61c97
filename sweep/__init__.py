"""How much should I regularize, and what error should I then expect?

Importing the package adds the `sweep` accessor to xarray Datasets.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import DamagedCubeError, FitFailed, InputError, RunError, SweepError, TableWarning
from .registering import register_accessor
from .version import __version__

if TYPE_CHECKING:
    from .cube import open
    from .fitting import Model, fit, load
    from .fitting.estimator import SweepClassifier as SweepClassifier
    from .fitting.estimator import SweepRegressor as SweepRegressor
    from .metrics import PredictionMetric, UserMetric
    from .problems import UserProblem
    from .regularizers import Estimator, UserRegularizer
    from .rules import Training, UserRule
    from .running import run, run_trial
    from .schema import Axis
    from .solving import lam_for_budget, solve
    from .trials import Trial

__all__ = [
    "Axis",
    "DamagedCubeError",
    "Estimator",
    "FitFailed",
    "InputError",
    "Model",
    "PredictionMetric",
    "RunError",
    "SweepError",
    "TableWarning",
    "Training",
    "Trial",
    "UserMetric",
    "UserProblem",
    "UserRegularizer",
    "UserRule",
    "__version__",
    "fit",
    "lam_for_budget",
    "load",
    "open",
    "run",
    "run_trial",
    "solve",
]

_HOMES = {
    "Axis": "schema",
    "Estimator": "regularizers",
    "Model": "fitting",
    "SweepClassifier": "fitting.estimator",  # `import *` omits these, which need scikit-learn.
    "SweepRegressor": "fitting.estimator",
    "PredictionMetric": "metrics",
    "Training": "rules",
    "Trial": "trials",
    "UserRule": "rules",
    "UserMetric": "metrics",
    "UserProblem": "problems",
    "UserRegularizer": "regularizers",
    "fit": "fitting",
    "lam_for_budget": "solving",
    "load": "fitting",
    "open": "cube",
    "run": "running",
    "run_trial": "running",
    "solve": "solving",
}

register_accessor()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sweep' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"sweep.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
