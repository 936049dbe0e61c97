"""What scikit-learn's protocol tells of an estimator: its options, its kind, and what it takes."""

import inspect
import re
from collections.abc import Mapping
from copy import deepcopy
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Ints
from sweep.errors import InputError
from sweep.observations import Observations

METHODS = "get_params", "set_params", "fit"

_HOW_IT_RUNS = "n_jobs", "verbose", "memory"  # These options change no fit.
_LONGEST_TEXT = 60  # Longer text may be data, of which a cube keeps only a hash.


def imported(module: str, where: str) -> Any:
    """A module that an estimator needs, and that sweep itself does not."""
    try:
        return import_module(module)
    except ImportError as error:
        if str(error.name).partition(".")[0] == "sklearn" and not find_spec("sklearn"):
            raise InputError(f"{where} needs scikit-learn: pip install scikit-learn") from None
        raise InputError(f"{where}: cannot import {module}: {error}") from None


def unfitted(estimator: Any, where: str) -> Any:
    """A clone, which has the estimator's options and nothing that it has learnt."""
    if isinstance(estimator, type):
        raise InputError(f"{where}: give an instance of {estimator.__name__}, not the class itself")
    if missing := [method for method in METHODS if not hasattr(estimator, method)]:
        raise InputError(f"{where}: {estimator!r:.80} has no {', '.join(missing)}")
    clone = imported("sklearn.base", where).clone
    try:
        return clone(estimator)
    except (TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"{where} cannot be cloned: {error}") from None


def unfit_for(estimator: Any, has_classes: bool) -> str | None:
    """Why it cannot predict classes, or else quantities, if it cannot."""
    if has_classes:
        return None if hasattr(estimator, "predict_proba") else "has no predict_proba"
    tags = _tags(estimator)
    if tags.estimator_type == "classifier" if tags else hasattr(estimator, "predict_proba"):
        return "is a classifier"
    return None if hasattr(estimator, "predict") else "has no predict"


def _tags(estimator: Any) -> Any:
    """None for an estimator that does not descend from scikit-learn's own base."""
    try:
        return estimator.__sklearn_tags__()
    except AttributeError:
        return None


def weight_keywords(estimator: Any) -> list[str]:
    """The keywords of `fit` that take the rows' weights. A pipeline's last step must have one."""
    if not hasattr(estimator, "steps"):
        fit = getattr(estimator, "fit", None)  # A step may be "passthrough".
        return ["sample_weight"] * bool(
            fit and "sample_weight" in inspect.signature(fit).parameters
        )
    by_step = [
        [f"{name}__{keyword}" for keyword in weight_keywords(step)]
        for name, step in estimator.steps
    ]
    return [keyword for step in by_step for keyword in step] if by_step[-1] else []


class Template(NamedTuple):
    """An unfitted estimator, with what need be found out only once for all of its clones."""

    estimator: Any
    unseeded: list[str]  # the parameters that are a `random_state` of None
    weight_keywords: list[str]
    takes_sparse: bool

    @classmethod
    def of(cls, estimator: Any) -> "Template":
        """It changes the estimator, to keep it to one thread. The trials already use every core."""
        parameters, unseeded = estimator.get_params(), []
        for name, value in parameters.items():
            owner, _, option = name.rpartition("__")
            if option == "random_state" and value is None:
                unseeded.append(name)
            if option == "n_jobs":  # None is one thread in scikit-learn, and all in LightGBM.
                is_sklearn = type(parameters.get(owner, estimator)).__module__.startswith(
                    "sklearn."
                )
                if value is not None or not is_sklearn:
                    estimator.set_params(**{name: 1})
        tags = _tags(estimator)
        takes_sparse = bool(tags and tags.input_tags.sparse)
        return cls(estimator, sorted(unseeded), weight_keywords(estimator), takes_sparse)

    def clone(self, seed: Ints | None) -> Any:
        """A fresh copy for the trial that has this seed. Each of its parts gets another seed."""
        fresh, first = deepcopy(self.estimator), 0 if seed is None else int(seed[0])
        for i, name in enumerate(self.unseeded):
            if name in vars(fresh):  # `set_params` would add 4% to a fit of a millisecond.
                setattr(fresh, name, first + i)
            else:
                fresh.set_params(**{name: first + i})
        return fresh

    def inputs(self, z: Any) -> Any:
        """A copy of Z in a form that the estimator takes, and may write to."""
        if isinstance(z, np.ndarray):
            return np.array(z, order="C")
        if self.takes_sparse:
            return z.tocsr(copy=True)
        return np.ascontiguousarray(Observations.of(z, np.zeros(z.shape[0])).dense()[0].T)


def describe(value: Any, tuned: Mapping[str, str] | None = None) -> str:
    """An estimator or one of its options, as text that is the same in every process.

    `tuned` has the axis of some parameters, which stands in for their values. An option at its
    default is left out, so that a library may gain options.
    """
    if hasattr(value, "get_params") and not isinstance(value, type):
        return _describe_estimator(value, tuned or {})
    if isinstance(value, np.generic):
        return describe(value.item())
    if isinstance(value, np.ndarray):
        return f"array {_hash(repr(value.tolist()))}"
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{describe(k)}: {describe(value[k])}" for k in value)) + "}"
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(describe, value))) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(describe, value)) + "]"
    if hasattr(value, "__qualname__"):  # What a function does is left to the probes.
        return str(value.__qualname__)
    text = re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
    return text if len(text) <= _LONGEST_TEXT else f"{type(value).__name__} {_hash(text)}"


def _describe_estimator(estimator: Any, tuned: Mapping[str, str]) -> str:
    defaults = {
        name: describe(parameter.default)
        for base in reversed(type(estimator).__mro__[:-1])  # Some pass their options up.
        for name, parameter in inspect.signature(base.__init__).parameters.items()  # type: ignore[misc]
    }
    options = {
        name: text
        for name, value in estimator.get_params(deep=False).items()
        if name not in _HOW_IT_RUNS and (text := describe(value)) != defaults.get(name)
    }
    options |= {name: f"<{axis}>" for name, axis in tuned.items()}
    listed = ", ".join(f"{name}={options[name]}" for name in sorted(options))
    return f"{type(estimator).__name__}({listed})"


def _hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]
