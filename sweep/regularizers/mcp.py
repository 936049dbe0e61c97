"""Zhang's minimax concave penalty: P(w; t) = t|w| − w²/2a up to |w| = a·t, and level beyond."""

from .concave import CONCAVITY, Concave


class Minimax(Concave):
    straight_until = 0.0


REGULARIZER = Minimax("mcp", concavity=3.0, parameters=(CONCAVITY,))
