"""BFGS on a code's columns, against Newton's method in SciPy."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special

import calibjax as cj
from calibjax.learning import columns
from calibjax.learning.examples import Examples

# Of the margin: the loss and its first two derivatives.
LOSSES = {
    "logistic": lambda v: (np.logaddexp(0, -v), -special.expit(-v), special.expit(v) * special.expit(-v)),
    "squared-hinge": lambda v: (np.maximum(1 - v, 0) ** 2, -2 * np.maximum(1 - v, 0), 2.0 * (v < 1)),
    "squared": lambda v: ((1 - v) ** 2, -2 * (1 - v), 2 + 0 * v),
}


def least_objective(binary, x, signs, penalty):
    rows = signs[:, None] * np.column_stack([x, np.ones(len(x))])

    def objective(w):
        losses, slopes, _ = LOSSES[binary](rows @ w)
        return losses.mean() + penalty * w @ w / 2, slopes @ rows / len(x) + penalty * w

    def hessian(w):
        return (rows.T * LOSSES[binary](rows @ w)[2]) @ rows / len(x) + penalty * np.eye(len(w))

    start, options = np.zeros(rows.shape[1]), {"gtol": 1e-14}
    return optimize.minimize(objective, start, jac=True, hess=hessian, method="trust-exact", options=options).fun


def one_column(binary):
    return cj.surrogates.from_code(cj.codes.all_pairs(2), cj.binary.from_name(binary))


def test_sizes_around_the_edges_of_blocks_share_one_shape_and_lose_no_row():
    psi, random, shapes = one_column("logistic"), np.random.default_rng(0), []
    for size in (17, 255, 256, 257, 5000, 2**15 - 1, 2**15, 2**15 + 1):
        # Sorted, as files often are.
        x = np.sort(random.normal(size=(3, size, 8)), axis=1) + random.normal(size=(3, size, 8))
        y = (x[..., 0] + random.logistic(size=(3, size)) > 0).astype(int)
        for model, inputs, labels in zip(cj.fit_many(psi, x, y), x, y, strict=True):
            assert model.convergence.converged
            assert model.objective == pytest.approx(
                least_objective("logistic", inputs, 1 - 2 * labels, 1 / size), abs=1e-13
            )
        data = Examples(x[0], np.full(size, 1 / size), (y[:1].T, 1 - y[:1].T))
        shapes.append(columns._laid_out([data], constant=True, is_hinge=False).x.shape)
    assert set(shapes[:-1]) == {shapes[0]} != {shapes[-1]}


@pytest.mark.parametrize("binary", LOSSES)
def test_a_converged_fit_to_separable_data_is_at_its_least(binary):
    """The loss is flat there, so the first curvature says little of how much is left to gain."""
    for seed in range(10):
        random = np.random.default_rng(seed)
        x = random.normal(size=(20, 8))
        y = (x @ random.normal(size=8) > 0).astype(int)
        model = cj.fit(one_column(binary), x, y, regularisation=1e-9)
        assert model.objective == pytest.approx(least_objective(binary, x, 1 - 2 * y, 1e-9), abs=1e-11)


def test_no_step_raises_the_objective_of_a_loss_that_starts_with_no_curvature():
    def huber(v):
        return jnp.where(v < 0.5, 0.75 - v, jnp.maximum(1 - v, 0) ** 2)

    binary = cj.binary.from_partials(huber, lambda u: huber(-u), convex=True)
    psi, random = cj.surrogates.from_code(cj.codes.one_vs_all(5), binary), np.random.default_rng(3000)
    x, truth = random.standard_cauchy((3000, 8)), random.normal(size=(8, 5))
    y = (x @ truth + random.gumbel(size=(3000, 5))).argmax(axis=1)
    with pytest.warns(cj.ConvergenceWarning):
        fits = [cj.fit(psi, x, y, regularisation=1e-9, intercept="free", steps=steps) for steps in range(1, 20)]
    assert (np.diff([5 * 0.75, *(each.objective for each in fits)]) < 0).all()
