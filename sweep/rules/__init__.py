"""Ways to choose λ from a trial's own data. A file that defines `RULE` declares one, or a list."""

from sweep.discovery import declared
from sweep.errors import InputError, unknown
from sweep.user_code import UserCode

from .base import NO_CHOICE, Evidence, Rule
from .user import Training, UserRule, WrappedRule

__all__ = [
    "NO_CHOICE",
    "Evidence",
    "Rule",
    "Training",
    "UserRule",
    "built_in",
    "resolve",
]


def built_in() -> dict[str, Rule]:
    """The built-in rules by name. One name may stand for a family, as `cvK` does."""
    return declared(__name__, "RULE")


def resolve(choice: object) -> Rule:
    """The rule that a name or a user's object stands for."""
    if not isinstance(choice, str):
        code = UserCode.wrap("rule", choice, "__call__")
        return WrappedRule(code.name, code=code)
    for rule in built_in().values():
        if found := rule.named(choice.strip().lower()):
            return found
    raise InputError(unknown("rule", choice, built_in()))
