"""Verdicts depend on no scale, and a witness shows how bad a failure is."""

import jax.numpy as jnp
import numpy as np
import pytest
from jax.nn import softmax

import calibjax as cj
from tests.calibration.invariance import LOPSIDED, ORDERED, PROBLEMS, THREE, Change, entropy, least_cost

# The rest take too long to compile for a quick test. Any name in PROBLEMS can be put here.
QUICK = (
    *("square", "entropy", "kinked", "mean", "hinges", "weighted entropy", "dead zone", "boosting", "swapped"),
    *("pairwise hinges", "plug-in", "coupling", "hinge votes", "hinge, any decoder", "merged labels"),
)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(QUICK)))
def test_rescaling_shifting_and_a_useless_prediction_flip_no_verdict(seed, name):
    problem, change = PROBLEMS[name], Change.drawn(np.random.default_rng(seed))
    truth = ("calibrated", "no_counterexample") if problem.is_calibrated else ("not_calibrated",)
    # Its decoder's cells are not known, so a search may give up. Each of the others must be settled.
    assert problem.verify(change, budget=1).verdict in ((*truth, "inconclusive") if name == "swapped" else truth)
    if name in ("square", "entropy", "weighted entropy"):
        # These have proofs, which would otherwise hide the sweep.
        assert problem.verify(change, budget=1, prove=False).verdict in truth


def test_a_binary_loss_on_large_scores_is_not_taken_for_unbounded():
    wide = cj.binary.from_partials(lambda u: jnp.logaddexp(0, -u / 1e8), lambda u: jnp.logaddexp(0, u / 1e8))
    assert float(wide.risk(0.5, 0.0)) == pytest.approx(np.log(2))
    with pytest.raises(cj.InputError, match="not bounded below"):
        cj.binary.from_partials(lambda u: -jnp.log1p(abs(u)), lambda u: u**2)


def test_a_steep_square_is_not_refuted():
    psi = cj.surrogates.from_function(lambda y, u: (1 - 1e6 * (2 * y - 1) * u[0]) ** 2, labels=2, dim=1)
    report = cj.verify(cj.losses.zero_one(2), psi, decoder=lambda u: u[0] > 0, prove=False, budget=2)
    assert report.verdict == "no_counterexample"


def test_almost_total_smoothing_is_not_refuted():
    loss = cj.losses.zero_one(3)
    report = cj.verify(loss, cj.surrogates.from_name("label-smoothing:0.999999", loss), prove=False, budget=2)
    assert report.verdict in ("no_counterexample", "inconclusive")
    assert report.points > 0


@pytest.mark.parametrize("costs", [LOPSIDED, np.column_stack([THREE, [10**4] * 3])], ids=["lopsided", "useless"])
def test_a_large_cost_hides_no_failure(costs):
    psi = cj.surrogates.from_function(entropy, labels=3, dim=3)
    swapped = least_cost(costs[:, [1, 0, *range(2, costs.shape[1])]])
    report = cj.verify(cj.losses.from_matrix(costs), psi, decoder=swapped, prove=False, budget=2)
    assert report.witness.target_regret == pytest.approx(1, abs=0.03)


def test_whole_costs_owe_nothing_to_rounding():
    loss = cj.losses.from_matrix(10**13 * THREE + ORDERED)
    report = cj.verify(loss, cj.surrogates.from_code(cj.codes.one_vs_all(3), cj.binary.logistic), decoder="argmax")
    assert report.verdict == "not_calibrated"
    assert 0 < report.worst_regret < 1


@pytest.mark.optimised
def test_a_swept_witness_climbs_towards_the_largest_regret():
    def realizable(y, u):
        return -2 * jnp.log(softmax(u)[y // 2] + (y % 2) * softmax(u)[-1])

    loss, psi = cj.losses.from_name("defer:3"), cj.surrogates.from_function(realizable, labels=6, dim=4)
    witness = cj.verify(loss, psi, prove=False, budget=10).witness
    risks = witness.p @ loss.matrix
    assert risks[witness.u.argmax()] - risks.min() >= 0.23
    assert cj.regrets(loss, psi, witness.p, witness.u).surrogate < 1e-8
