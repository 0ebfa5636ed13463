"""Functions as people write them: with NumPy tables, branches on the label, batches or swapped arguments."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.nn import log_softmax, one_hot, relu, softmax
from scipy import special

import calibjax as cj
from calibjax._inputs import jaxprs
from calibjax.solvers.precision import in_float64

COSTS = np.array([[0, 1, 2], [3, 0, 1], [10, 4, 0]])
WEIGHTS = np.array([1.0, 2.0, 4.0])
BUFFER = np.zeros(3)


def read(function, labels=3, dim=3, **options):
    return cj.surrogates.from_function(function, labels=labels, dim=dim, **options)


def branching(y, u):
    if y == 0:
        return 0
    return relu(1 - u[y] + u[:y].max()) if y == 1 else y * jnp.abs(u[y] - 0.5)


def refilling(y, u):
    BUFFER[:] = 0
    BUFFER[y] = 1
    return ((u - BUFFER) ** 2).sum()


def weighted(y, u):
    return -WEIGHTS[y] * log_softmax(u)[y]


def sparsemax_by_bisection(y, u):
    low, high = u.min() - 1, u.max()
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if (u - middle).clip(0).sum() > 1 else (low, middle)
    p = (u - low).clip(0)
    return p @ u - u[y] + (1 - p @ p) / 2


BY_HAND = {
    "row": (lambda y, u: softmax(u) @ COSTS[y], lambda y, u: special.softmax(u) @ COSTS[y]),
    "entry": (weighted, lambda y, u: -WEIGHTS[y] * special.log_softmax(u)[y]),
    "dict": (lambda y, u: (u[{0: 2, 1: 0, 2: 1}[y]] - [1, 2, 5][y]) ** 2, lambda y, u: (u[y - 1] - y * y - 1) ** 2),
    "branches": (branching, lambda y, u: [0, max(0, 1 - u[1] + u[0]), 2 * abs(u[2] - 0.5)][y]),
    "buffer": (refilling, lambda y, u: u @ u - 2 * u[y] + 1),
    "batch": (lambda y, u: optax.losses.multiclass_sparsemax_loss(u, y), sparsemax_by_bisection),
    "batch mean": (
        lambda y, u: -(WEIGHTS[y] * log_softmax(u)[jnp.arange(len(y)), y]).mean(),
        lambda y, u: -WEIGHTS[y] * special.log_softmax(u)[y],
    ),
}


@pytest.mark.parametrize(("function", "by_hand"), BY_HAND.values(), ids=BY_HAND)
def test_the_analysis_and_training_see_the_values_that_were_meant(function, by_hand):
    psi, u = read(function), np.array([0.3, -0.4, 0.1])
    expected = [by_hand(y, u) for y in range(3)]
    assert in_float64(jax.jit(psi.losses), u) == pytest.approx(expected, abs=1e-12)
    assert jax.jit(jax.vmap(psi, (0, None)))(jnp.arange(3), u) == pytest.approx(expected, abs=1e-5)
    assert psi(2, u) == pytest.approx(expected[2], abs=1e-5)


NESTINGS = {
    "plain": lambda term, u: term(u),
    "jit": lambda term, u: jax.jit(term)(u),
    "checkpoint": lambda term, u: jax.checkpoint(term)(u),
    "cond": lambda term, u: jax.lax.cond(u[0] > 0, term, lambda u: 0 * u[0], u),
    "loop": lambda term, u: jax.lax.fori_loop(0, 1, lambda _, total: total + term(u), 0 * u[0]),
}


@pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)
@pytest.mark.parametrize(("shape", "dtype"), [((), float), (3, float), (3, np.float32)])
def test_an_array_that_is_filled_again_is_read_for_each_label(nested, shape, dtype):
    buffer, targets, u = np.zeros(shape, dtype), [1, 4, 2], np.array([0.3, -0.4, 0.1])

    def function(y, u):
        buffer[...] = targets[y]
        return nested(lambda u: ((u - buffer) ** 2).sum(), u)

    psi, expected = read(function), [((u - target) ** 2).sum() for target in targets]
    assert in_float64(jax.jit(psi.losses), u) == pytest.approx(expected, abs=1e-12)
    assert jax.jit(jax.vmap(psi, (0, None)))(jnp.arange(3), u) == pytest.approx(expected, abs=1e-5)


def with_custom_derivative(term, u):
    function = jax.custom_jvp(term)
    function.defjvp(lambda primals, tangents: jax.jvp(term, primals, tangents))
    return function(u)


def with_custom_transpose(term, u):
    function = jax.custom_vjp(term)
    function.defvjp(lambda u: (term(u), u), lambda u, weight: (weight * jax.grad(term)(u),))
    return function(u)


@pytest.mark.parametrize("nested", [with_custom_derivative, with_custom_transpose])
@pytest.mark.parametrize("scale", [1, 1e-9])
def test_a_custom_derivative_may_read_a_new_array_but_not_one_filled_again(nested, scale):
    buffer, targets, u = np.zeros(3), [1, 4, 2], np.array([0.3, -0.4, 0.1])

    def function(y, u, array):
        array[:] = targets[y]
        return nested(lambda u: scale * ((u - array) ** 2).sum(), u)

    with pytest.raises(cj.InputError, match="custom derivative that reads something which each call changes"):
        read(lambda y, u: function(y, u, buffer))
    psi = read(lambda y, u: function(y, u, np.zeros(3)))
    found = jax.vmap(jax.grad(psi, argnums=1), (0, None))(jnp.arange(3), u)
    np.testing.assert_allclose(found, [2 * scale * (u - target) for target in targets], rtol=1e-5)


def test_an_array_filled_again_is_noticed_at_any_label():
    buffer = np.zeros(12)

    def function(y, u):
        buffer[:] = [0] * 12 if y != 10 else range(12)
        return with_custom_derivative(lambda u: ((u - buffer) ** 2).sum(), u)

    with pytest.raises(cj.InputError, match="custom derivative that reads something which each call changes"):
        cj.surrogates.from_function(function, labels=12, dim=12)


def test_a_numpy_table_gets_proofs():
    assert cj.verify(COSTS, lambda y, u: softmax(u) @ COSTS[y]).verdict == "calibrated"
    assert cj.verify(WEIGHTS[:, None] * (1 - np.eye(3)), weighted).verdict == "calibrated"
    witness = cj.verify("zero-one:3", weighted).witness
    p = np.array(witness.p, dtype=float)
    assert p[witness.prediction] < p.max()
    assert (WEIGHTS * p)[witness.prediction] == pytest.approx((WEIGHTS * p).max())


def test_a_hinge_that_branches_is_decided_exactly():
    def hinges(y, u):
        return sum(relu(1 + u[j]) for j in range(3) if j != y)

    assert cj.verify("zero-one:3", hinges).strength == "exact witness"
    assert cj.verify("zero-one:3", read(hinges, constraints="sum-to-zero")).verdict == "calibrated"


def test_labels_that_differ_only_in_numbers_share_one_trace():
    def steps(labels):
        weights = np.arange(1.0, labels + 1)
        psi = read(lambda y, u: -weights[y] * log_softmax(u)[y], labels, labels)
        return len(list(jaxprs.steps(psi.program.jaxpr)))

    assert steps(40) == steps(3)


def test_it_trains_and_pickles_as_its_jax_twin_does():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(30, 2)), random.integers(3, size=30)
    twin = cj.fit(read(lambda y, u: -jnp.array(WEIGHTS)[y] * log_softmax(u)[y]), x, y)
    assert cj.fit(pickle.loads(pickle.dumps(read(weighted))), x, y).weights == pytest.approx(twin.weights, abs=1e-6)


def test_a_branch_that_is_not_taken_spoils_no_gradient():
    psi = read(lambda y, u: jnp.sqrt(u[0]) if y else u[0] ** 2, 2, 1)
    slopes = jax.vmap(jax.grad(psi, 1))(jnp.arange(2), jnp.array([[-1.0], [4.0]]))
    assert slopes.ravel().tolist() == [-2, 0.25]


def test_notes_and_errors_still_name_the_line():
    psi = read(lambda y, u: WEIGHTS[y] * jax.lax.stop_gradient(u[0]) ** 2)
    assert "stop_gradient at test_habits.py" in psi.form.gradient_notes[0]
    with pytest.raises(cj.InputError, match=r"out of range, in .* at test_habits.py"):
        read(lambda y, u: WEIGHTS[y] * abs(u[y + 1])).reading  # noqa: B018


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda y, u: WEIGHTS[:2][y] * u[0] ** 2, r"test_habits.py.*IndexError"),
        (lambda y, u: u[0] ** 2 if y else None, "for label 0 it returns None"),
        (lambda u, y: ((u - y) ** 2).sum(), "label comes first"),
        (lambda a, b: -log_softmax(a)[b], "label comes first"),
        (lambda a, b: optax.losses.multiclass_sparsemax_loss(a, b), "label comes first"),
        (optax.losses.softmax_cross_entropy_with_integer_labels, "label comes first"),
        (lambda y, u: -WEIGHTS[y] @ log_softmax(u)[jnp.arange(len(y)), y] / WEIGHTS[y].sum(), "On a batch"),
        (lambda y, u: -log_softmax(u)[jnp.arange(len(y)), y] / one_hot(y, 3).sum(0)[y], "On a batch"),
    ],
)
def test_what_cannot_be_meant_is_refused(function, words):
    with pytest.raises(cj.InputError, match=words):
        read(function)
