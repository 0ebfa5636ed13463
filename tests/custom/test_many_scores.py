"""Sweeps of functions with more than 16 scores, where most cells are ruled out without being solved."""

import contextlib

import jax.numpy as jnp
import numpy as np
import pytest
from jax.nn import log_softmax, one_hot, relu, softmax

import calibjax as cj
from calibjax.calibration.risks.cutting import CuttingEngine
from calibjax.calibration.risks.engine import Unsettled
from calibjax.calibration.sweep import faces
from calibjax.exact.budget import Budget
from calibjax.solvers import active_set
from calibjax.solvers.precision import in_float64
from tests.custom.test_numerical import made, softmax_gap

LABELS = 17
LOSS = cj.losses.zero_one(LABELS)


def entropy(weights=1.0, factor=1.0, unit=1.0, **options):
    """These share their compiled kernels."""
    weights = factor * np.resize(weights, LABELS)
    return made(lambda y, u: -jnp.array(weights)[y] * log_softmax(u / unit)[y], LABELS, **options)


def merged(y, u):
    """Only the sum of the first two probabilities counts, so the minimisers lie along a curve."""
    return -jnp.log(jnp.where(y < 2, softmax(u)[:2].sum(), softmax(u)[y]))


def engine_of(psi):
    return CuttingEngine(cj.decoders.from_name("argmax").bind(LOSS, psi), Budget(60))


def spread(*masses):
    return np.pad(masses, (0, LABELS - len(masses)))


def bracket(psi, points):
    return engine_of(psi).bracket(points, points < points.max(axis=1, keepdims=True), Budget(0))


@pytest.fixture
def no_faces(monkeypatch):
    monkeypatch.setattr(faces, "of", lambda _: ())


def test_elimination_in_loops_solves_the_system():
    random = np.random.default_rng(0)
    root, rows, right = random.normal(size=(20, 20)), random.normal(size=(3, 20)), random.normal(size=23)
    matrix = np.block([[root @ root.T + np.eye(20), rows.T], [rows, -np.eye(3)]])
    found = in_float64(active_set._in_loops, np.column_stack([matrix, right])[..., None], np.repeat([1.0, -1], [20, 3]))
    np.testing.assert_allclose(found[:-1, 0], np.linalg.solve(matrix, right), atol=1e-10)


@pytest.mark.parametrize(("factor", "unit"), [(1, 1), (1e8, 1e-5), (1e-8, 1e5)])
def test_tangent_planes_bound_the_gap_of_softmax_on_every_face(factor, unit):
    points = np.asarray(cj.simplex.samples(LABELS, 80))
    points = points[(points == points.max(axis=1, keepdims=True)).sum(axis=1) == 1]
    (lower, upper), expected = bracket(entropy(factor=factor, unit=unit), points), softmax_gap(points)
    assert (lower / factor <= expected + 1e-12).all()
    assert (upper / factor >= expected - 1e-12).all()
    assert (lower[expected > 1e-6] > 0).all()


@pytest.mark.parametrize(
    ("function", "p"),
    [
        # All scores fall without end, in any order.
        (lambda y, u: jnp.exp(u).at[y].set(0).sum(), spread(0.6, 0.4)),
        # The minimisers fill a box, whose walls are curved on one side only.
        (lambda y, u: (relu(jnp.abs(u - one_hot(y, LABELS)) - 0.7) ** 2).sum(), spread(0.6, 0.4)),
        (merged, spread(0.5, 0.3, 0.2)),
    ],
    ids=["at infinity", "plateau", "curved valley"],
)
def test_no_cell_that_holds_a_minimiser_is_ruled_out(function, p):
    engine = engine_of(made(function, LABELS))
    found = engine._by_cuts(np.tile(p, (8, 1)))[0]
    assert (found.lower[:2] <= found.upper.min(axis=0)).all()


def test_a_calibrated_loss_gets_many_points_and_the_same_each_time(no_faces):
    report, again = (cj.verify(LOSS, entropy(), prove=False, budget=1.5) for _ in range(2))
    assert (report.verdict, report.points > 500) == ("no_counterexample", True)
    assert "tangent plane" in " ".join(report.assumptions)
    assert report.to_dict() == again.to_dict()


@pytest.mark.optimised
def test_a_narrow_failure_at_one_label_is_found(no_faces):
    weights = 1 + 0.01 * (np.arange(LABELS) == 11)
    witness = cj.verify(LOSS, entropy(weights), prove=False, budget=3).witness
    assert witness.prediction == 11 == (weights * witness.p).argmax() != witness.p.argmax()
    np.testing.assert_allclose(softmax(witness.u), weights * witness.p / (weights @ witness.p), atol=1e-5)


def test_a_local_minimum_is_no_witness():
    # It is calibrated, but each set of labels that can lie above the clip has a basin of its own.
    engine = engine_of(made(lambda y, u: -log_softmax(u)[y] + jnp.minimum(-log_softmax(u)[y], 2.7) / 2, LABELS))
    p = (1 + np.arange(LABELS) / 1000) / (1 + np.arange(LABELS) / 1000).sum()
    with contextlib.suppress(Unsettled):
        assert engine.failure(tuple(p), p.max() - p, Budget(60)) is None


@pytest.mark.optimised
def test_a_valley_of_minimisers_is_refuted():
    failure = engine_of(made(merged, LABELS)).failure(tuple(spread(1.0)), 1 - spread(1.0), Budget(60))
    assert (failure.prediction, softmax(failure.scores)[:2].sum()) == (1, pytest.approx(1))


def test_a_slow_tail_gives_no_false_bound():
    psi, p = made(lambda y, u: -log_softmax(u)[y] + log_softmax(u)[y] / log_softmax(u).sum(), LABELS), spread(0.6, 0.4)
    found, infimum = engine_of(psi).free.least(p[None], np.array([0])), -p[:2] @ np.log(p[:2])
    assert infimum - 1e-4 < found.lower.item() <= infimum <= found.upper.item()
