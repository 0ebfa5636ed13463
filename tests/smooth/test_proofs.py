"""Each pattern, however the loss is written."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.nn import log_sigmoid, log_softmax, logsumexp, one_hot, relu, sigmoid, softmax, softplus

import calibjax as cj
from calibjax.calibration.outcome import Undecided
from calibjax.calibration.risks import kernels
from calibjax.solvers.precision import in_float64
from tests.smooth import problems
from tests.smooth.problems import COSTS, brier, chow, entropy, focal, one_vs_all, outcome, signs, verified

SPELLINGS = [
    lambda y, u: logsumexp(u) - u[y],
    lambda y, u: -jnp.log(softmax(u)[y]),
    lambda y, u: jnp.log(jnp.exp(u - u.max()).sum()) + u.max() - u[y],
    lambda y, u: jnp.log1p(jnp.exp(u - u[y]).sum() - 1),
    lambda y, u: -one_hot(y, 3) @ jnp.log2(jnp.exp(u) / jnp.exp(u).sum()),
    lambda y, u: -jax.scipy.special.xlogy(one_hot(y, 3), softmax(u / 0.07)).sum(),
    lambda y, u: jax.lax.fori_loop(1, 3, lambda k, so_far: jnp.logaddexp(so_far, u[k]), u[0]) - u[y],
    lambda y, u: optax.losses.softmax_cross_entropy_with_integer_labels(u.astype(jnp.float32), y),
]

PRIOR = np.array([0.5, 0.25, 0.25])
PROVED = {
    "weights": ("link", [[0, 1, 1], [2, 0, 2], [2, 2, 0]], lambda y, u: entropy(y, u + np.log(PRIOR))),
    "least cost": ("link", COSTS, entropy, lambda u: (softmax(u) @ COSTS).argmin()),
    "abstaining": ("link", "abstain:3:0.3", brier, chow(0.7)),
    "median": ("link", "absolute:4", entropy, lambda u: (softmax(u).cumsum() < 0.5)[:-1].sum()),
    "rounded mean": ("link", "squared:3", entropy, lambda u: jnp.round(softmax(u) @ jnp.arange(3.0)).astype(int)),
    "regression": ("link", "squared:3", lambda y, u: (u[0] - y) ** 2, lambda u: jnp.clip(jnp.round(u[0]), 0, 2), 1),
    "rounded first": (
        "link",
        "squared:3",
        lambda y, u: (u[0] - y) ** 2,
        lambda u: jnp.clip(jnp.round(u[0]).astype(int), 0, 2),
        1,
    ),
    "first largest": ("link", "zero-one:3", entropy, lambda u: (u == u.max()).argmax()),
    "masked": ("link", "zero-one:3", entropy, lambda u: u.at[3].set(-jnp.inf).argmax(), 4),
    "argsort": ("link", "top-k:3:2", entropy, lambda u: 2 - jnp.argsort(u)[0]),
    "reference class": (
        "link",
        "zero-one:3",
        lambda y, u: entropy(y, jnp.append(u, 0)),
        lambda u: jnp.append(u, 0).argmax(),
        2,
    ),
    "distances": ("link", "zero-one:3", lambda y, u: entropy(y, -u), jnp.argmin),
    "normaliser": ("link", "zero-one:3", lambda y, u: entropy(y, u) + logsumexp(u) ** 2 / 100),
    "spherical": (
        "link",
        COSTS,
        lambda y, u: -softmax(u)[y] / jnp.linalg.norm(softmax(u)),
        lambda u: (softmax(u) @ COSTS).argmin(),
    ),
    "metric": ("link", "zero-one:4", lambda y, u: ((softmax(u) - one_hot(y, 4)).cumsum() ** 2).sum()),
    "by hand": ("link", "zero-one:3", lambda y, u: (relu(u) - u * one_hot(y, 3) + jnp.log1p(jnp.exp(-abs(u)))).sum()),
    "count": ("link", "absolute:20", problems.thresholds, "count", 19),
    "in order": ("link", "absolute:4", "all-threshold:logistic"),
    "deferral": ("link", "defer:2", "mozannar-sontag"),
    "simplex coding": ("link", "zero-one:4", "simplex-squared"),
    "many": ("link", "zero-one:60", "label-smoothing:0.1"),
    "focal": ("order", "top-k:4:2", "focal:2.5", "top-k:2"),
    "steep": ("order", "top-k:4:2", lambda y, u: -(softmax(u)[y] ** 0.7), "top-k:2"),
    "guard": ("order", "zero-one:3", lambda y, u: -jnp.log(softmax(u)[y] + 1e-8)),
    "clip": ("order", "zero-one:3", lambda y, u: -jnp.log(jnp.clip(softmax(u), 1e-7, 1 - 1e-7))[y]),
    "entropy penalty": ("order", "zero-one:3", lambda y, u: entropy(y, u) + softmax(u) @ log_softmax(u)),
    "margin": ("order", "zero-one:30", lambda y, u: entropy(y, u - one_hot(y, 30) / 2)),
    "expected cost": ("order", COSTS, lambda y, u: softmax(u) @ jnp.array(COSTS)[y]),
    "sigmoid focal": (
        "order",
        "zero-one:3",
        lambda y, u: optax.losses.sigmoid_focal_loss(u, one_hot(y, 3), alpha=0.25).sum(),
    ),
    "squared hinges": ("order", "zero-one:3", problems.squared_hinges),
    "zero sum": ("order", "zero-one:3", lambda y, u: softplus(u).sum() - softplus(u[y]), None, 3, "sum-to-zero"),
    "weight decay": ("order", "zero-one:3", lambda y, u: entropy(y, u) + u @ u / 10),
    "sparsemax": ("order", "top-k:4:2", "sparsemax", "top-k:2"),
    "tags": ("separable", "hamming:3", problems.tag_focal, "sign", 3),
    "counts": (
        "separable",
        "squared:3",
        lambda y, u: jnp.exp(u[0]) - y * u[0],
        lambda u: (jnp.exp(u[0]) > jnp.array([0.5, 1.5])).sum(),
        1,
    ),
    "bounded": (
        "separable",
        "abstain:3:0.5",
        lambda y, u: sigmoid(-signs(y, u) * u).sum(),
        lambda u: jnp.where(u.max() > 0, u.argmax(), 3),
    ),
    "pairs": ("pairwise", "top-k:4:2", problems.pairs, "top-k:2"),
    "hinged pairs": ("pairwise", "zero-one:3", lambda y, u: (relu(1 + u - u[y]) ** 2).sum()),
}


@pytest.mark.parametrize("function", SPELLINGS)
def test_every_spelling_of_cross_entropy_is_the_same_log_score(function):
    certificate = verified("zero-one:3", function).certificate
    (term,) = certificate["surrogate"]["terms"]
    assert (certificate["claim"]["verdict"], certificate["version"]) == ("calibrated", 2)
    assert [[weight != "0" for weight in row] for row in term["weights"]] == np.eye(3, dtype=bool).tolist()


@pytest.mark.parametrize("name", PROVED)
def test_a_calibrated_loss_is_proved_by_its_pattern(name):
    method, *problem = PROVED[name]
    found = outcome(*problem)
    assert not isinstance(found, Undecided), found.note
    certificate = found.certificate.confirm()
    assert (certificate["claim"]["verdict"], certificate["evidence"]["bound"]["method"]) == ("calibrated", method)


@pytest.mark.parametrize(
    ("problem", "worst"),
    [
        # The mode is at one end while a third of the mass is at each label.
        (("absolute:3", entropy), "1/3"),
        # Twice the weight draws at p = (2/3, 1/3).
        (("zero-one:2", lambda y, u: (1 + y) * entropy(y, u)), "1/3"),
        # Sigmoids above 0.6 abstain too little: an error of 0.4 against 0.3.
        (("abstain:2:0.3", one_vs_all, lambda u: jnp.where(sigmoid(u).max() > 0.6, u.argmax(), 2)), "1/10"),
    ],
)
def test_a_formula_gives_the_worst_regret(problem, worst):
    report = verified(*problem)
    assert str(report.exact_worst_regret) == report.certificate["claim"]["worst_regret"] == worst
    assert report.witness.target_regret >= report.worst_regret / 2
    problems.assert_fails_by_its_own_function(report)


@pytest.mark.parametrize(
    "problem",
    [
        ("absolute:3", focal),
        ("absolute:3", problems.pairs),
        ("zero-one:4", problems.tag_focal, "sign", 2),
        ("zero-one:3", lambda y, u: -log_softmax(u).sum()),
        ("top-k:4:2", lambda y, u: -softmax(u)[y], "top-k:2"),
        ("zero-one:3", lambda y, u: sigmoid(-signs(y, u) * u).sum()),
        ("abstain:2:0.2", lambda y, u: -jnp.log(softmax(u)[y] + 0.8 * softmax(u)[2]), None, 3),
        (
            "hamming:2",
            lambda y, u: -(problems.bits(y, u) > 0).astype(float) @ log_softmax(u),
            lambda u: 1 + (u[0] > u[1]),
            2,
        ),
    ],
    ids=["order", "pairwise", "separable", "tie", "tie at 0", "tie at infinity", "gambler", "no mass"],
)
def test_an_exact_witness_fails_by_the_users_own_function(problem):
    report = verified(*problem)
    assert (report.strength, cj.check(report.certificate).valid) == ("exact witness", True)
    problems.assert_fails_by_its_own_function(report)


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (("zero-one:3", lambda y, u: jax.lax.erf(-u[y]) + u @ u), "no rule covers 'erf' at test_proofs.py, line"),
        (("zero-one:3", lambda y, u: entropy(y, jnp.tanh(u))), "couples the scores"),
        (("zero-one:3", lambda y, u: jnp.log(u[y]) ** 2), "is defined at all scores"),
        (("zero-one:3", lambda y, u: jnp.minimum(focal(y, u), 0.1)), "does not fall"),
        (("abstain:3:0.3", focal, chow(0.7)), "need more than the order"),
        (("zero-one:3", lambda y, u: -log_sigmoid(u[y] - u).sum(), None, 3, "box:-1:1"), "constraints are not linear"),
    ],
)
def test_where_no_pattern_fits_a_note_names_the_hypothesis_and_the_line(problem, words):
    note = outcome(*problem).note
    assert (words in note, ", line " in note) == (True, True), note


def test_normalised_cross_entropy_fails_by_sending_an_absent_class_far_down():
    def normalised(y, u):
        return log_softmax(u)[y] / log_softmax(u).sum()

    report = verified("zero-one:3", normalised)
    witness, certificate = report.witness, report.certificate
    # No loss is negative, so a risk this small is the least.
    assert 0 <= in_float64(report.problem.surrogate.risk, witness.p, witness.u) < 1e-7
    assert (witness.u[witness.prediction], witness.target_regret) == (witness.u.max(), 1)
    certificate["evidence"]["witness"]["x"] = ["1/3"] * 3
    assert "does not minimise" in cj.check(certificate).reason
    assert isinstance(outcome("zero-one:2", normalised), Undecided)


def test_an_expression_that_swells_is_given_up():
    def swelling(y, u):
        for _ in range(30):
            u = u * (u[::-1] + jnp.roll(u, 1) + 1)
        return u[y]

    found = outcome("zero-one:4", swelling)
    assert (found.ran_out, "too large to read" in found.note) == (True, True)


def test_a_proof_compiles_no_solver():
    before = kernels.by_newton._cache_size()
    assert verified("zero-one:7", "focal:1.5").strength == "proof"
    assert kernels.by_newton._cache_size() == before


@pytest.mark.optimised
def test_many_classes_are_refuted_on_a_face_or_told_the_budget():
    def suppressing(y, u):
        return entropy(y, u) + (u.max() - u.mean()) / 10

    report = verified("zero-one:40", suppressing)
    assert (report.strength, np.count_nonzero(report.witness.p) <= 3) == ("numerical witness", True)
    # The kink holds the top scores together while their probabilities differ by up to its weight.
    assert 0.05 < report.witness.target_regret <= 0.1 + 1e-6
    unproved = verified("zero-one:150", lambda y, u: entropy(y, jnp.tanh(u)), budget=5)
    assert (unproved.verdict, "--budget " in unproved.advice) == ("inconclusive", True)
