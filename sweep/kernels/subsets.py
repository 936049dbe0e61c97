"""The best subset of every size, by branch and bound.

A node has chosen some columns, and holds the remainders of those that it may still add, weakest
first. Its child i adds column i and may go on with the columns before it. No subset down there
fits better than all of those columns together, and one QR factorization gives that bound for every
child.
"""

from typing import NamedTuple

import numpy as np

from sweep.arrays import Bools, Floats, Ints

from .jit import helper, kernel
from .qr import (
    NEGLIGIBLE,
    back_substitute,
    column_squares,
    eliminate,
    is_independent,
    reduce,
    residual_square,
)
from .simd import WIDTH, broadcast, load, padded, store, zeros


class _Work(NamedTuple):
    """The first five arrays have a row for each depth, which is the number of columns chosen."""

    nodes: Floats  # tableaux: y, then the candidates
    names: Ints  # the column of Z at each place in the tableau
    bound: Floats  # the residual with every candidate up to this place
    height: Ints  # the rows that those candidates span
    child: Ints  # the place to branch on next
    chosen: Ints  # bit masks, by depth
    best: Ints  # bit masks, by size
    lowest: Floats  # the residual of each of those
    loose: Floats  # a tableau whose candidates are not sorted yet
    loose_names: Ints
    triangle: Floats  # the rows of the free and the chosen columns, with each column at its name
    order: Ints  # the name of the column that each of those rows belongs to
    whole: Floats  # the squared length of each column of Z, and of y
    left: Floats
    gain: Floats
    scratch: Floats


def best(design: Floats, y: Floats, free: Bools) -> tuple[Floats, Floats]:
    """Least squares on the `free` columns and at most k others, for every k.

    Returns weights (trial, response, k, column) and residuals (trial, response, k). Where more
    columns gain nothing beyond rounding, the smaller subset stands, with the very same residual.
    """
    p, sizes = len(free), int((~free).sum()) + 1
    width = padded(p + 1)
    work = _Work(
        nodes=zeros(sizes, p, width),
        names=np.zeros((sizes, width), np.int64),
        bound=zeros(sizes, width),
        height=np.zeros((sizes, width), np.int64),
        child=np.zeros(sizes + 1, np.int64),
        chosen=np.zeros(sizes + 1, np.int64),
        best=np.zeros(sizes + 1, np.int64),
        lowest=zeros(sizes + 1),
        loose=zeros(p, width),
        loose_names=np.zeros(width, np.int64),
        triangle=zeros(p, width),
        order=np.zeros(width, np.int64),
        **{name: zeros(width) for name in ("whole", "left", "gain", "scratch")},
    )
    w, rss = np.zeros((*y.shape[:2], sizes, p)), np.empty((*y.shape[:2], sizes))
    _best(*reduce(design, y, free), free, work, w, rss)
    return w, rss


@kernel
def _best(
    reduced: Floats, ranks: Ints, rest: Floats, free: Bools, work: _Work, w: Floats, rss: Floats
) -> None:
    p, loose, order = len(free), work.loose, work.order
    for t in range(len(reduced)):
        for s in range(rest.shape[1]):
            _search(work, reduced[t], ranks[t], p + s, free)
            for size in range(w.shape[2]):
                k = _project(work, reduced[t], ranks[t], p + s, free, work.best[size])
                for i in range(k):
                    work.gain[i] = loose[i, 0]
                back_substitute(loose, order, k, work.gain)
                for i in range(k):
                    w[t, s, size, order[i] - 1] = work.gain[i]
                rss[t, s, size] = rest[t, s] + residual_square(
                    reduced[t], ranks[t], s, w[t, s, size]
                )


@helper
def _project(work: _Work, reduced: Floats, rank: int, response: int, free: Bools, mask: int) -> int:
    """Lay out y and Z, and eliminate the free columns and those in `mask`. Returns their rank."""
    loose, k = work.loose, 0
    for i in range(rank):
        loose[i, 0] = reduced[i, response]
        for j in range(len(free)):
            loose[i, j + 1] = reduced[i, j]
    column_squares(loose, k, rank, work.whole)
    for penalized in range(2):
        for j in range(1, len(free) + 1):
            if (mask >> j & 1 == 1) if penalized else free[j - 1]:
                column_squares(loose, k, rank, work.left)
                if is_independent(
                    loose, work.order, k, j, work.left[j], work.whole[j], work.scratch
                ):
                    eliminate(loose, k, rank, j, len(free) + 1, work.scratch)
                    work.order[k] = j
                    k += 1
    return k


@helper
def _search(work: _Work, reduced: Floats, rank: int, response: int, free: Bools) -> None:
    depth = 0
    free_rank = _project(work, reduced, rank, response, free, depth)
    column_squares(work.loose, free_rank, rank, work.left)
    margin = 1e-14 * work.left[0] + NEGLIGIBLE**2 * work.whole[0]
    for size in range(len(work.lowest)):
        work.lowest[size], work.best[size] = work.left[0], 0
    for j in range(len(free) + 1):
        work.loose_names[j] = j
        for i in range(free_rank):
            work.triangle[i, j] = work.loose[i, j]
    _open(work, free_rank, depth, free_rank, rank, len(free) + 1, 0.0, margin)
    while depth >= 0:
        place = work.child[depth]
        if place < 2 or work.bound[depth, place] >= work.lowest[depth + 2] - margin:
            depth -= 1
            continue
        work.child[depth] -= 1
        height = work.height[depth, place]
        for j in range(0, place + 1, WIDTH):
            for i in range(height):
                store(load(work.nodes, depth, i, j), work.loose, i, j)
        for j in range(place + 1):
            work.loose_names[j] = work.names[depth, j]
        top = 0
        eliminate(work.loose, top, height, place, place + 1, work.scratch)
        for j in range(place + 1):
            work.triangle[free_rank + depth, work.loose_names[j]] = work.loose[top, j]
        work.order[free_rank + depth] = work.names[depth, place]
        work.chosen[depth + 1] = work.chosen[depth] | 1 << work.names[depth, place]
        _open(work, free_rank, depth + 1, top + 1, height, place, work.bound[depth, place], margin)
        depth += 1
    for size in range(1, len(work.lowest)):  # A larger subset may have been found first.
        if work.lowest[size - 1] <= work.lowest[size] + margin:
            work.lowest[size], work.best[size] = work.lowest[size - 1], work.best[size - 1]


@helper
def _open(
    work: _Work,
    free_rank: int,
    depth: int,
    top: int,
    bottom: int,
    width: int,
    rest: float,
    margin: float,
) -> None:
    """Make a node of the loose tableau: try each candidate alone, sort them, bound the children."""
    loose, gain, node, names = work.loose, work.gain, work.nodes[depth], work.names[depth]
    for j in range(0, width, WIDTH):
        along, square = broadcast(0.0), broadcast(0.0)
        for i in range(top, bottom):
            along += loose[i, 0] * load(loose, i, j)
            square += load(loose, i, j) * load(loose, i, j)
        store(along * along / square, gain, j)
        store(square, work.left, j)
    count, k = 0, free_rank + depth
    for j in range(1, width):
        name, left = work.loose_names[j], work.left[j]
        if is_independent(work.triangle, work.order, k, name, left, work.whole[name], work.scratch):
            count += 1
            place = count
            while place > 1 and gain[names[place - 1]] > gain[j]:
                names[place] = names[place - 1]
                place -= 1
            names[place] = j
    work.child[depth] = count
    if count == 0:
        return
    residual = rest + work.left[0] - gain[names[count]]
    for size in range(depth + 1, len(work.lowest)):
        if residual < work.lowest[size] - margin:
            work.lowest[size] = residual
            work.best[size] = work.chosen[depth] | 1 << work.loose_names[names[count]]
    rows = bottom - top
    for place in range(count + 1):
        for i in range(rows):
            node[i, place] = loose[top + i, names[place]]
        names[place] = work.loose_names[names[place]]
    for place in range(1, count + 1):
        if place < rows:
            eliminate(node, place - 1, rows, place, count + 1, work.scratch)
        work.height[depth, place] = min(place, rows)
    row = rows
    for place in range(count, 0, -1):
        while row > place:
            row -= 1
            rest += node[row, 0] ** 2
        work.bound[depth, place] = rest
