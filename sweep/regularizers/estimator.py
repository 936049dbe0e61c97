"""Any estimator that follows scikit-learn's protocol, as a method along any of its parameters."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sweep.arrays import Floats
from sweep.caching import cached_property
from sweep.errors import FitFailed, InputError, UserCodeError, unknown
from sweep.losses import POISSON, SQUARED, ClassLoss, Loss
from sweep.notes import note_failure, warnings_noted
from sweep.observations import Observations
from sweep.predictors import Predictor
from sweep.schema import LAM, Axis, any_labels, value_of_label
from sweep.user_code import UserCode

from . import protocol
from .method import Need, OneAtATime

LEAST_MEAN = float(np.finfo(float).eps)
"""A smaller probability or expected count is raised to this, as scikit-learn's `log_loss` does.

Ruling out what then happens costs 36, and not ∞."""

_REFUSALS = ValueError, ArithmeticError  # how an estimator says that a setting has no fit


class Estimator:
    """A scikit-learn estimator, to list among a grid's regularizers.

    It sees the raw x of the polynomial problem, the Z of the Gaussian problem or of your own, and
    the encoded inputs of a table. Each fit gets a fresh clone, on one thread, with any unset
    `random_state` seeded from the trial.

    Parameters
    ----------
    name : str
        Its label along the cube's `regularizer`.
    estimator : object
        A regressor, a classifier with `predict_proba`, or a pipeline that ends in one.
    tune : mapping, optional
        For each axis of the grid that it is swept along, the parameter as `set_params` names it.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> knn = sweep.Estimator("knn", KNeighborsRegressor(), tune={"k": "n_neighbors"})
    >>> grid = dict(regularizer=knn, n=30, qf=3, sigma2=0.25, k=[1, 4, 20])
    >>> ds = sweep.run({"trials": 32, "grid": grid}, "knn.zarr", progress=False)
    >>> ds.sweep.best("k").best_k.item()
    4
    """

    def __init__(self, name: str, estimator: Any, tune: Mapping[str, str] | None = None) -> None:
        where = f"estimator {name!r}"
        self.name, self.estimator = name, protocol.unfitted(estimator, where)
        self.tune = _checked_tune({} if tune is None else tune, self.estimator, where)

    @property
    def version(self) -> str:
        """Its class and options, by which a cube knows it again."""
        return protocol.describe(self.estimator, {name: axis for axis, name in self.tune.items()})

    def __repr__(self) -> str:
        return f"Estimator({self.name!r}, {self.version})"


def _checked_tune(tune: Any, estimator: Any, where: str) -> dict[str, str]:
    is_mapping = isinstance(tune, Mapping)
    if not is_mapping or not all(isinstance(each, str) for each in (*tune, *tune.values())):
        raise InputError(
            f"{where}: `tune` gives each axis the name of a parameter, as in "
            f"{{'k': 'n_neighbors'}}, and the values go in the grid; it is {tune!r:.80}"
        )
    known = estimator.get_params()
    for parameter in tune.values():
        if parameter not in known:
            raise InputError(f"{where}: {unknown('parameter', parameter, known)}")
        if [*tune.values()].count(parameter) > 1:
            raise InputError(f"{where}: two axes tune {parameter!r}")
    return dict(tune)


@dataclass(frozen=True, kw_only=True)
class WrappedEstimator(OneAtATime):
    """Runs an `Estimator`. One that was read back from a cube knows only its axes."""

    code: UserCode
    tune: Mapping[str, str]
    setting: Mapping[str, Any] = field(default_factory=dict)  # a label on each of its axes

    takes_inputs = True

    @classmethod
    def wrap(cls, given: Estimator | Mapping[str, Any]) -> "WrappedEstimator":
        """The method of an estimator, or of a cube's record of one."""
        code = UserCode.wrap("regularizer", given)
        tune = given.tune if isinstance(given, Estimator) else given["tune"]
        axes = tuple(_axis(name, parameter) for name, parameter in tune.items())
        return cls(code.name, parameters=axes, code=code, tune=tune)

    def record(self) -> dict[str, Any]:
        return {"estimator": self.code.version, "tune": dict(self.tune)}

    def at(self, **values: Any) -> Self:
        return replace(self, setting={**self.setting, **values})

    def value_of(self, parameter: str) -> Any:
        return self.setting[parameter]

    def offers(self) -> set[Need]:
        """More neighbours make a simpler fit, and more depth does not. Only λ says which."""
        return super().offers() - (set() if LAM in self.axes else {Need.SIMPLER_END})

    def check_data(self, beside_y: Collection[str]) -> None:
        if self.code.instance is None:
            return
        estimator, loss = self.code.instance.estimator, self.loss
        if fault := protocol.unfit_for(estimator, isinstance(loss, ClassLoss)):
            raise InputError(f"{self.code} {fault}, and the spec's `loss` is {loss.name}")
        if "offset" in beside_y and loss not in (SQUARED, POISSON):
            raise InputError(f"{self.code} cannot take an offset under the {loss.name} loss")
        needs_weights = "weight" in beside_y or ("offset" in beside_y and loss == POISSON)
        if needs_weights and not protocol.weight_keywords(estimator):
            raise InputError(
                f"{self.code} takes no sample_weight, so it cannot fit rows with "
                + ("weights" if "weight" in beside_y else "an offset")
            )

    @cached_property
    def _template(self) -> protocol.Template:
        """The estimator at this setting."""
        values = {self.tune[axis]: value_of_label(label) for axis, label in self.setting.items()}
        return protocol.Template.of(deepcopy(self.code.instance.estimator).set_params(**values))

    def train_on(self, data: Observations) -> Predictor:
        template, (y, weight) = self._template, self._response(data)
        fitted = replace(self.code, instance=template.clone(data.seed))
        z = template.inputs(data.design[0].T)
        weights = {} if weight is None else {key: weight.copy() for key in template.weight_keywords}
        _call(fitted, "fit", z, y, **weights)
        return _Fitted(fitted, template, self.loss, data.outputs, data.y[0, 0])

    def _response(self, data: Observations) -> tuple[Any, Floats | None]:
        """The y and the weights of a fit that knows nothing of offsets, and yet has their loss."""
        y = data.y[0, 0].astype(int if isinstance(self.loss, ClassLoss) else float)
        weight = None if data.weight is None else data.weight[0]
        if data.offset is None:
            return y, weight
        if self.loss == SQUARED:
            return y - data.offset[0], weight
        exposure = np.exp(data.offset[0])
        return y / exposure, exposure if weight is None else exposure * weight


def _axis(name: str, parameter: str) -> Axis:
    """Figures title it by the parameter. A short name, such as k, is also its symbol."""
    if name == LAM.name:
        return LAM
    title = parameter.rpartition("__")[2].replace("_", " ")
    is_symbol = len(name) <= 2 and name != title
    return Axis(name, title, name if is_symbol else "", expand=any_labels)


def _call(fitted: UserCode, method: str, *arguments: Any, **keywords: Any) -> Any:
    """Call the estimator. Its warnings are counted, and its refusals become `FitFailed`."""
    try:
        with warnings_noted(f"{fitted} warned"):
            return fitted.call(method, *arguments, **keywords)
    except UserCodeError as error:
        if isinstance(error.__cause__, _REFUSALS):
            raise FitFailed(str(error.__cause__)) from None
        raise


@dataclass(eq=False)
class _Fitted:
    """A fitted estimator, as a predictor on the loss's scale. It gives NaN where it fails."""

    fitted: UserCode
    template: protocol.Template
    loss: Loss
    outputs: int
    y: Floats  # that it was fitted to

    _last: tuple[Floats, Floats] | None = None
    """The last Z and its predictions, since Eout, metrics and rules ask for the same rows."""

    def __call__(self, z: Any) -> Floats:
        is_dense = isinstance(z, np.ndarray)
        if is_dense and self._last and np.array_equal(self._last[0], z):
            return self._last[1]
        try:
            prediction = self._predict(self.template.inputs(z))
        except FitFailed as failure:
            note_failure(self.fitted, failure)
            shape = (z.shape[0], self.outputs) if self.outputs > 1 else z.shape[0]
            prediction = np.full(shape, np.nan)
        self._last = (z, prediction) if is_dense else None
        return prediction

    def _predict(self, z: Any) -> Floats:
        if isinstance(self.loss, ClassLoss):
            return self.loss.from_probabilities(np.maximum(self._probabilities(z), LEAST_MEAN))
        mean = self._numbers("predict", z, columns=1)[:, 0]
        return self.loss.link(mean if self.loss.takes_any_y else np.maximum(mean, LEAST_MEAN))

    def _probabilities(self, z: Any) -> Floats:
        """A class that no training row had gets the share of half a row."""
        seen, classes = np.unique(self.y).astype(int), max(self.outputs, 2)
        half_a_row = 0.5 / (len(self.y) + 0.5 * (classes - len(seen)))
        chances = np.full((z.shape[0], classes), half_a_row)
        left = 1 - half_a_row * (classes - len(seen))
        # Libraries disagree on how many columns a single class has.
        among_seen = self._numbers("predict_proba", z, len(seen)) if len(seen) > 1 else 1.0
        chances[:, seen] = left * among_seen
        return chances

    def _numbers(self, method: str, z: Any, columns: int) -> Floats:
        """What a method gives for each row, checked."""
        values, rows = np.asarray(_call(self.fitted, method, z), float), z.shape[0]
        if values.shape[:1] != (rows,) or values.size != rows * columns:
            raise self.fitted.fault(method, f"gave shape {values.shape} for {rows} rows")
        if not np.isfinite(values).all():
            raise FitFailed(f"{method}() gave NaN or an infinite value")
        return values.reshape(rows, columns)
