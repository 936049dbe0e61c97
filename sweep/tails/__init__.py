"""Rare, costly trials, and whether a mean can be trusted in spite of them.

A sample cannot show what it missed. So a mean is trusted only if no event too rare for the run to
have seen could move it by more than its error bar. A problem says what such events it has:

- If an event's cost has a bound, the error bar is widened to cover it (`unseen_cost`).
- If it has none, the run must expect to meet the event, or else the cell is *undersampled*.

`record` holds what a problem says, and `error_bars` turns that and the batches into a verdict.
`polynomial` and `gaussian` are the theories of those two problems.
"""

from .record import Tails, TailTraits, Theory, unseen_cost

__all__ = ["TailTraits", "Tails", "Theory", "unseen_cost"]
