"""No kernel gives LAPACK a batch, which can hang jaxlib. The hang is a race, so these read the programs."""

import re

import jax
import numpy as np
import pytest

import calibjax as cj
from calibjax.solvers import linalg
from calibjax.solvers.nonnegative import least_squares_on_simplex
from calibjax.solvers.precision import float64_mode

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="Other devices take batches.")

RANDOM = np.random.RandomState(0)
ROOTS = np.tril(RANDOM.uniform(size=(2, 3, 4, 4))) + np.eye(4)
MATRICES, RIGHT = ROOTS @ ROOTS.swapaxes(-1, -2), RANDOM.normal(size=(2, 3, 4, 1))
SCALES = RANDOM.uniform(1, 2, size=(2, 3, 4))


def batch_axes(program):
    """For each call of LAPACK, the axes of its first argument beyond a matrix's two."""
    shapes = re.findall(r"custom_call @lapack_.* : \(tensor<([\dx]+)x\w+>", program)
    return {shape.count("x") - 1 for shape in shapes}


def twice_mapped(function):
    return jax.jit(jax.vmap(jax.vmap(function)))


def test_a_batch_is_seen():
    assert batch_axes(twice_mapped(jax.numpy.linalg.cholesky).lower(MATRICES).as_text()) == {2}


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (linalg.cholesky, [MATRICES], ROOTS),
        (lambda matrix: linalg.eigh(matrix)[0], [MATRICES], np.linalg.eigvalsh(MATRICES)),
        (linalg.pseudo_inverse, [MATRICES], np.linalg.inv(MATRICES)),
        (linalg.solve, [MATRICES, RIGHT], np.linalg.solve(MATRICES, RIGHT)),
        (linalg.solve_lower, [ROOTS, RIGHT], np.linalg.solve(ROOTS, RIGHT)),
        (linalg.solve_by_cholesky, [ROOTS, RIGHT], np.linalg.solve(MATRICES, RIGHT)),
        (least_squares_on_simplex, [SCALES[..., None] * np.eye(4)], SCALES**-2 / (SCALES**-2).sum(-1, keepdims=True)),
    ],
    ids=["cholesky", "eigh", "pseudo_inverse", "solve", "solve_lower", "solve_by_cholesky", "on_simplex"],
)
def test_mapped_matrices_go_one_at_a_time(function, arguments, expected):
    with float64_mode():
        lowered = twice_mapped(function).lower(*arguments)
        assert batch_axes(lowered.as_text()) == {0}
        np.testing.assert_allclose(lowered.compile()(*arguments), expected, atol=1e-12)


def test_a_function_that_decodes_by_coupling_has_a_gradient():
    psi = cj.surrogates.from_code(cj.codes.all_pairs(3), cj.binary.logistic)
    decode = cj.decoders.coupling.bind(cj.losses.zero_one(3), psi)
    scores = np.array([[2.0, 2.0, 0.0], [-2.0, 0.0, 2.0]])
    gradients = jax.vmap(jax.grad(lambda u: u[decode(u)]))(scores)
    assert gradients.tolist() == [[1, 0, 0], [0, 1, 0]]


def test_a_function_that_decodes_a_chain_of_conditionals_has_a_gradient():
    def chain(y, u):
        steps = jax.numpy.arange(2)
        return ((y > steps) * jax.nn.softplus(-u) + (y == steps) * jax.nn.softplus(u)).sum()

    decode = cj.decoders.plug_in.bind(cj.losses.zero_one(3), cj.surrogates.from_function(chain, labels=3, dim=2))
    scores = np.array([[-3.0, 1.0], [3.0, -3.0], [3.0, 3.0]])
    gradients = jax.vmap(jax.grad(lambda u: decode(u) * u[0]))(scores)
    assert gradients.tolist() == [[0, 0], [1, 0], [2, 0]]
