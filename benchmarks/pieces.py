"""All the pieces of Weston-Watkins' least risk, exactly, beside the same outer approximation in floats."""

import sys

import cvxpy as cp
import numpy as np
from scipy.spatial import HalfspaceIntersection

import calibjax as cj
from benchmarks.common import timed
from benchmarks.function_speed import weston_watkins


def in_floats(labels):
    """Qhull lists the envelope's vertices, and CVXPY finds a cut from just inside each that is too high."""
    p, u, random = cp.Parameter(labels, nonneg=True), cp.Variable(labels), np.random.default_rng(0)
    losses = cp.hstack([cp.sum(cp.pos(1 + u - u[y])) - 1 for y in range(labels)])
    programme = cp.Problem(cp.Minimize(p @ losses), [cp.sum(u) == 0])

    def piece_at(point):
        p.value = point
        programme.solve(cp.HIGHS)
        return losses.value

    # The variables are all but the last probability, and then the height.
    sides = np.vstack([-np.eye(labels, labels + 1), [*np.ones(labels - 1), 0, -1]])
    sides[labels - 1, -1] = -2
    inside = np.append(np.full(labels - 1, 1 / labels), -1)
    pieces, confirmed = {tuple(piece_at(random.dirichlet(np.ones(labels))).round(9))}, set()
    while True:
        table = np.array(sorted(pieces))
        cuts = np.column_stack([table[:, -1:] - table[:, :-1], np.ones(len(table)), -table[:, -1]])
        corners = HalfspaceIntersection(np.vstack([sides, cuts]), inside, qhull_options="Qx Q12").intersections
        for *first, height in np.unique(corners[corners[:, -1] > -1].round(9), axis=0):
            vertex = np.append(first, 1 - sum(first)).clip(0)
            if tuple(first) in confirmed or (table @ vertex).min() < height - 1e-7:
                continue
            if (cut := piece_at(vertex)) @ vertex > height - 1e-7:
                confirmed.add(tuple(first))
                continue
            inner = piece_at(0.999 * vertex + 0.001 * random.dirichlet(np.full(labels, 9)))
            table = np.vstack([table, (inner if inner @ vertex < height - 1e-7 else cut).round(9)])
        if len(table) == len(pieces):
            return pieces
        pieces = set(map(tuple, table))


def exactly(function, labels):
    return cj.embedded_loss(cj.surrogates.from_function(function, labels=labels, dim=labels), budget=1000)


def main():
    exactly(weston_watkins, 2)
    theirs, expected = timed(lambda: in_floats(5))
    print(f"CVXPY and Qhull, 5 labels: {len(expected):,} cuts in {theirs:.1f} s")
    agrees = True
    # With its scores in reverse, the loss is the same, but is not seen to be symmetric.
    for name, function in {"by symmetry": weston_watkins, "without": lambda y, u: weston_watkins(y, u[::-1])}.items():
        ours, found = timed(lambda function=function: exactly(function, 5))
        agrees &= set(map(tuple, found.matrix.T.round(9))) <= expected and found.predictions == 540
        print(f"exactly, {name}: {found.predictions:,} pieces in {ours:.2f} s, ratio {theirs / ours:.1f}")
    for labels in (6, 7):
        seconds, found = timed(lambda labels=labels: exactly(weston_watkins, labels))
        print(f"exactly, by symmetry, {labels} labels: {found.predictions:,} pieces in {seconds:.2f} s")
    return 0 if agrees else "The pieces differ from the peer's."


if __name__ == "__main__":
    sys.exit(main())
