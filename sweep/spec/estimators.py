"""Estimators that a spec names in text, so that a TOML file can have them."""

from typing import Annotated, Any

from pydantic import Field

from sweep.errors import InputError, unknown
from sweep.regularizers import Estimator, protocol
from sweep.schema import Section


class EstimatorTable(Section):
    """One table under `[regularizers]` that has an `estimator`."""

    estimator: str
    options: Annotated[dict[str, Any], Field(default_factory=dict)]
    tune: Annotated[dict[str, str], Field(default_factory=dict)]

    def build(self, name: str) -> Estimator:
        """This imports the module that the table names."""
        return Estimator(name, self._instance(f"regularizers.{name}"), self.tune)

    def _instance(self, where: str) -> Any:
        kind = _class_named(self.estimator, where)
        options = {key: _option(value, where) for key, value in self.options.items()}
        own = {key: value for key, value in options.items() if "__" not in key}
        try:
            return kind(**own).set_params(**{key: options[key] for key in options.keys() - own})
        except (TypeError, ValueError) as error:
            raise InputError(f"{where}.options: {error}") from None


def _class_named(path: str, where: str) -> Any:
    """Nothing is called unless it is the class of an estimator."""
    module_name, _, name = path.rpartition(".")
    if not module_name or not all(part.isidentifier() for part in path.split(".")):
        raise InputError(
            f"{where}.estimator: give a class with its module, such as "
            f"'sklearn.tree.DecisionTreeRegressor', not {path!r}"
        )
    module = protocol.imported(module_name, where)
    if not hasattr(module, name):
        classes = [each for each in dir(module) if each[0].isupper()]
        raise InputError(f"{where}.estimator: {unknown('class', name, classes)}")
    kind = getattr(module, name)
    if not isinstance(kind, type) or not all(hasattr(kind, each) for each in protocol.METHODS):
        raise InputError(f"{where}.estimator: {path} is not the class of an estimator")
    return kind


def _option(written: Any, where: str) -> Any:
    """An option may hold further estimators, as a pipeline's steps do. TOML has no None."""
    if isinstance(written, dict) and "estimator" in written:
        inner = EstimatorTable.read(written)
        if inner.tune:
            raise InputError(f"{where}: only the outermost estimator has a `tune`")
        return inner._instance(where)
    if isinstance(written, list):
        return [_option(each, where) for each in written]
    return None if isinstance(written, str) and written == "None" else written
