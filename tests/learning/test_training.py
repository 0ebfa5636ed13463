import cvxpy as cp
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import calibjax as cj
from calibjax._jax_versions import enable_x64
from calibjax.learning.features import Box
from tests import oracles

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
Y = (X @ RANDOM.normal(size=(3, 3)) + RANDOM.gumbel(size=(60, 3))).argmax(axis=1)
WEIGHTS = RANDOM.uniform(0.2, 3, 60)
SOFT = [[0, 1, 0.5], [0.25, 0, 1], [1, 0.5, 0]]
PARTIALS = {
    "logistic": lambda v: cp.logistic(-v),
    "exponential": lambda v: cp.exp(-v),
    "squared": lambda v: cp.square(1 - v),
    "squared-hinge": lambda v: cp.square(cp.pos(1 - v)),
    "hinge": lambda v: cp.pos(1 - v),
}


def coded(code="one-vs-all", binary="logistic", labels=3):
    code = cj.codes.from_name(code, cj.losses.zero_one(labels)) if isinstance(code, str) else cj.codes.from_matrix(code)
    return cj.surrogates.from_code(code, cj.binary.from_name(binary))


def objective_of(model, psi, x, y, weights, free):
    """From the definition, with the surrogate itself."""
    with enable_x64():
        losses = np.asarray(jax.jit(jax.vmap(psi))(y, model.scores(x)))
    squares = (model.weights**2).sum() + (0 if free else (model.intercept**2).sum())
    return (weights @ losses + squares / 2) / weights.sum()


@pytest.mark.parametrize(
    ("code", "binary", "intercept"),
    [
        ("one-vs-all", "logistic", "penalised"),
        ("all-pairs", "logistic", "free"),
        (SOFT, "exponential", "free"),
        ("all-pairs", "squared", "none"),
        (SOFT, "squared-hinge", "penalised"),
        ("one-vs-all", "hinge", "penalised"),
        ("all-pairs", "hinge", "free"),
        (SOFT, "hinge", "free"),
    ],
    ids=str,
)
def test_objectives_match_cvxpy(code, binary, intercept):
    psi = coded(code, binary)
    model = cj.fit(psi, X, Y, sample_weight=WEIGHTS, intercept=intercept)
    a, b = oracles.column_weights(psi.code, np.eye(3)[Y] * WEIGHTS[:, None])
    w, offset = cp.Variable((3, 3)), cp.Variable((1, 3))
    scores = X @ w + np.full((60, 1), float(intercept != "none")) @ offset
    total = cp.sum(cp.multiply(a, PARTIALS[binary](scores)) + cp.multiply(b, PARTIALS[binary](-scores)))
    total += (cp.sum_squares(w) + (intercept != "free") * cp.sum_squares(offset)) / 2
    least = cp.Problem(cp.Minimize(total)).solve(cp.CLARABEL) / WEIGHTS.sum()
    assert model.objective == pytest.approx(least, abs=1e-7)
    assert model.objective == pytest.approx(objective_of(model, psi, X, Y, WEIGHTS, intercept == "free"), abs=1e-12)
    assert (model.convergence.converged, model.convergence.certified) == (True, binary == "hinge")


@pytest.mark.parametrize("binary", ["logistic", "hinge"])
def test_objectives_match_scikit_learn_where_each_column_gathers_its_rows(binary):
    x, y = np.vstack([X] * 3) + np.random.default_rng(1).normal(size=(180, 3)), np.arange(180) % 6
    psi = coded("all-pairs", binary, labels=6)
    model, least = cj.fit(psi, x, y, intercept="free"), 0
    for signs in psi.code.matrix[y].T:
        peer = LogisticRegression(tol=1e-10) if binary == "logistic" else SVC(kernel="linear", tol=1e-9)
        margins = signs[signs != 0] * peer.fit(x[signs != 0], signs[signs != 0]).decision_function(x[signs != 0])
        losses = np.logaddexp(0, -margins) if binary == "logistic" else np.maximum(1 - margins, 0)
        least += (losses.sum() + (peer.coef_**2).sum() / 2) / 180
    assert model.objective == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("intercept", ["penalised", "free"])
def test_the_hinge_gap_bounds_the_true_error_at_every_step(intercept):
    psi = coded([[1], [-1], [-1]], "hinge")
    least = cj.fit(psi, X, Y, intercept=intercept).objective
    for steps in range(1, 7):
        with pytest.warns(cj.ConvergenceWarning, match="DID NOT CONVERGE"):
            early = cj.fit(psi, X, Y, intercept=intercept, steps=steps)
        assert 0 < early.objective - least <= early.convergence.error
        assert not early.convergence.converged


def test_any_function_matches_multinomial_logistic_regression():
    softmax = cj.surrogates.from_function(
        lambda y, u: optax.losses.softmax_cross_entropy_with_integer_labels(u, y), labels=3, dim=3
    )
    model = cj.fit(softmax, X, Y, intercept="free", sample_weight=WEIGHTS)
    peer = LogisticRegression(tol=1e-10).fit(X, Y, WEIGHTS)
    least = -WEIGHTS @ peer.predict_log_proba(X)[np.arange(60), Y] + (peer.coef_**2).sum() / 2
    assert model.objective == pytest.approx(least / WEIGHTS.sum(), abs=1e-9)


def test_an_optax_optimiser_reaches_the_same_fit_or_says_that_it_did_not():
    optimiser = optax.adam(0.05)
    model = cj.fit(coded(), X, Y, optimiser=optimiser)
    assert model.objective == pytest.approx(cj.fit(coded(), X, Y).objective, abs=1e-10)
    with pytest.warns(cj.ConvergenceWarning):
        assert not cj.fit(coded(binary="hinge"), X, Y, optimiser=optimiser).convergence.converged


def test_a_kink_of_ones_own_is_not_called_converged():
    kinked = cj.binary.from_partials(lambda u: jnp.abs(1 - u), lambda u: jnp.abs(1 + u), convex=True)
    with pytest.warns(cj.ConvergenceWarning, match="kinks"):
        cj.fit(cj.surrogates.from_code(cj.codes.all_pairs(2), kinked), X, Y % 2, steps=50)


def test_a_batch_is_the_fits_one_by_one_and_weights_are_copies():
    psi, orders = coded(), [np.arange(60), np.arange(60) // 2, np.arange(50)]
    together = cj.fit_many(psi, [X[at] for at in orders], [Y[at] for at in orders])
    for model, at in zip(together, orders, strict=True):
        alone = cj.fit(psi, X, Y, sample_weight=np.bincount(at, minlength=60))
        np.testing.assert_allclose(model.scores(X), alone.scores(X), atol=1e-5)


@pytest.mark.parametrize("binary", ["logistic", "hinge"])
@pytest.mark.parametrize("intercept", ["penalised", "free"])
def test_separable_data_and_a_missing_class_get_right_answers(binary, intercept):
    y = 2 * (X[:, 0] > 0)
    model = cj.fit(coded(binary=binary), X, y, regularisation=1e-9, intercept=intercept)
    assert model.convergence.converged
    assert np.array_equal(model.scores(X).argmax(axis=1), y)
    assert "no example: 1." in model.notes[0]


def test_features_of_very_different_sizes():
    scaled, plain = (cj.fit(coded(), X * scale, Y, regularisation=1e-20) for scale in ([1e8, 1, 1e-4], 1))
    assert scaled.objective == pytest.approx(plain.objective, abs=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.where(np.arange(60)[:, None] == 7, np.nan, X)}, r"x\[7, 0\] is nan"),
        ({"y": Y + 1}, "from 0 to 2"),
        ({"y": Y - 0.5}, "whole number"),
        ({"y": Y[:5]}, "one label for each"),
        ({"y": np.array(["cat"] * 60)}, "Number any text"),
        ({"x": X[:0], "y": Y[:0]}, "at least one"),
        ({"sample_weight": -WEIGHTS}, "none negative"),
        ({"regularisation": 0}, "positive"),
        ({"regularisation": "1/n"}, "Write it like"),
        ({"features": "one-hot"}, "whole number"),
        ({"features": "histogram:100"}, "limit"),
        ({"features": cj.features.raw}, "cj.features"),
        ({"x": X * 1e60, "features": "polynomial:6"}, "Rescale"),
        ({"intercept": True}, "penalised"),
        ({"optimiser": {"rate": 1}}, "optax"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(change, message):
    with pytest.raises(cj.InputError, match=message):
        cj.fit(coded(), **{"x": X, "y": Y, **change})


def test_hinge_converges_with_weights_of_very_different_sizes():
    x = np.linspace(-8, 8, 512)
    weights = np.exp(-((np.abs(x) - 3) ** 2) * 2) * np.where(np.arange(512) % 2, np.exp(-6 * np.abs(x)), 1)
    y = (x > 0) ^ (np.arange(512) % 2 == 1)
    model = cj.fit(coded("all-pairs", "hinge", labels=2), x, y, sample_weight=weights, regularisation=1e-9)
    assert model.convergence.converged


def test_hinge_converges_though_the_intercept_repeats_one_hot_features():
    random = np.random.default_rng(0)
    for weights in random.integers(0, 4, (20, 9)) * random.integers(0, 2, (20, 9)) + np.eye(9)[[0, 3, 6]].sum(axis=0):
        cells, labels = np.divmod(np.arange(9), 3)
        options = {"features": "one-hot", "intercept": "free", "regularisation": 1e-7, "sample_weight": weights}
        record = cj.fit(coded(binary="hinge"), cells, labels, **options).convergence
        assert (record.converged, record.score_error < 1e-4) == (True, True)


@pytest.mark.parametrize("rare_row", [None, 1])
def test_hessians_from_sampled_rows_reach_the_same_minimum_even_if_they_miss_a_feature(rare_row):
    random = np.random.default_rng(1)
    x = random.normal(size=(4000, 4)) * [1, 3, 0.2, 1]
    y = (x @ random.normal(size=(4, 3)) + random.gumbel(size=(4000, 3))).argmax(axis=1)
    if rare_row:
        x[:, 3] = 50.0 * (np.arange(4000) == rare_row)
    model = cj.fit(coded(), x, y, intercept="none")
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12, fit_intercept=False)
    expected = np.array([peer.fit(x, y == label).coef_[0] for label in range(3)]).T
    assert model.convergence.converged
    np.testing.assert_allclose(model.weights, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("names", "order"), [(["c", "a", "b"], [2, 0, 1]), ([0, 1, 2], [1, 2, 0]), (["b", "a", "b"], [1, 0, 2])]
)
def test_a_model_reads_the_columns_of_a_frame_by_name(names, order):
    frame = pd.DataFrame(X, columns=names)
    model = cj.fit("softmax", frame, Y)
    expected = X @ model.weights + model.intercept
    for given in (frame.iloc[:, order], X, pd.DataFrame(X, columns=["x", "y", "z"])):
        np.testing.assert_allclose(model.scores(given), expected, atol=1e-12)


@pytest.mark.parametrize("rows", [1, 31, 32, 33, 100])
def test_the_box_of_a_sample_holds_its_extremes_in_any_row(rows):
    for order in "CF":
        x = np.asarray(np.hstack([np.eye(rows), -np.eye(rows)]) + np.arange(2 * rows), order=order)
        np.testing.assert_array_equal(Box.around(x), [x.min(axis=0), x.max(axis=0)])
