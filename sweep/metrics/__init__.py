"""What can be measured of a fit. A file that defines `METRIC` declares one built-in, or a list."""

from sweep.discovery import declared, look_up
from sweep.user_code import UserCode

from .base import Measure, Metric
from .user import PredictionMetric, UserMetric, wrap

__all__ = ["Measure", "Metric", "PredictionMetric", "UserMetric", "built_in", "resolve", "wrap"]


def built_in() -> dict[str, Metric]:
    """The built-in metrics by name."""
    return declared(__name__, "METRIC")


def resolve(choice: object) -> Metric:
    """The metric that a name or a user's object stands for."""
    if isinstance(choice, str):
        return look_up("metric", choice, built_in())
    return wrap(
        UserCode.wrap("metric", choice, "score" if hasattr(choice, "score") else "__call__")
    )
