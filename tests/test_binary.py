import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import calibjax as cj
from calibjax._jax_versions import enable_x64
from calibjax.binary import links, proper, standard
from calibjax.calibration.risks.chart import Chart
from calibjax.solvers import scalar
from calibjax.solvers.precision import in_float64

NAMED = [entry.build() for entry in standard.NAMED]
LINKED = [loss for loss in NAMED if loss.link]
COMPOSED = [
    cj.binary.composite(loss, link)
    for loss, link in itertools.product(
        (proper.log, proper.brier, proper.boosting, proper.poisson),
        (links.logit, links.linear, links.log, links.cloglog),
    )
]
by_name = {"ids": lambda loss: loss.name}


@pytest.fixture
def float64():
    with enable_x64():
        yield


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(
    ("loss", "margin", "link"),
    [
        (cj.binary.logistic, lambda v: np.log(1 + np.exp(-v)), lambda eta: np.log(eta / (1 - eta))),
        (cj.binary.exponential, lambda v: np.exp(-v), lambda eta: np.log(eta / (1 - eta)) / 2),
        (cj.binary.squared, lambda v: (v - 1) ** 2, lambda eta: 2 * eta - 1),
    ],
)
def test_table_1(loss, margin, link):
    scores, probabilities = np.linspace(-1, 1, 9), np.linspace(0.1, 0.9, 9)
    np.testing.assert_allclose(loss.positive(scores), margin(scores))
    np.testing.assert_allclose(loss.negative(scores), margin(-scores))
    np.testing.assert_allclose(loss.link(probabilities), link(probabilities), atol=1e-15)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("loss", LINKED, **by_name)
def test_the_generic_minimiser_finds_the_link(loss):
    truth = jnp.linspace(0.02, 0.98, 25)
    generic = cj.binary.BinaryLoss(name="generic", partials=loss.partials, domain=loss.domain)
    for end in jax.jit(generic.minimisers)(truth, 1 - truth):
        np.testing.assert_allclose(loss.inverse_link(end), truth, atol=1e-9)
    np.testing.assert_allclose(loss.inverse_link(loss.link(jnp.array([0.0, 1.0]))), [0, 1])


@pytest.mark.usefixtures("float64")
def test_the_generic_minimiser_finds_the_faces_of_hinge():
    truth = jnp.array([0, 0.3, 0.5, 0.7, 1])
    expected = [[-np.inf, -1, -1, 1, 1], [-1, -1, 1, 1, np.inf]]
    generic = cj.binary.from_partials(lambda u: jnp.maximum(0, 1 - u), lambda u: jnp.maximum(0, 1 + u))
    np.testing.assert_allclose(generic.minimisers(truth, 1 - truth), expected, atol=1e-14)
    np.testing.assert_array_equal(cj.binary.hinge.minimisers(truth, 1 - truth), expected)
    assert cj.binary.hinge.link is None
    assert cj.binary.hinge.inverse_link is None


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(
    ("name", "space"),
    [(name, space) for name in ("logistic", "exponential", "squared") for space in ("scores", "probabilities")]
    + [("hinge", "scores"), ("poisson", "probabilities")],
)
def test_closed_tilts_match_the_generic_minimiser(name, space):
    chart, random = Chart(cj.binary.from_name(name), space), np.random.default_rng(0)
    a, b = random.choice([0, 0.005, 0.3, 1], (2, 400))
    c = random.choice([0, 0.01, 0.3, 5], 400) * random.normal(size=400)

    def tilted(x):
        return chart.risk(a, b, x) + c * x

    _, least = scalar.minimise(tilted, *map(jnp.asarray, chart.box), 4001)
    np.testing.assert_allclose(
        tilted(chart.tilt(*map(jnp.asarray, (a, b, c)), *chart.box)), least, rtol=1e-9, atol=1e-9
    )


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("loss", LINKED, **by_name)
def test_a_composite_is_its_proper_loss_of_the_inverse_link(loss):
    truth, estimate = jnp.linspace(0, 1, 11)[:, None], jnp.linspace(0.05, 0.95, 19)
    in_probabilities = Chart(loss, "probabilities").risk(truth, 1 - truth, estimate)
    np.testing.assert_allclose(loss.risk(truth, loss.link(estimate)), in_probabilities, atol=1e-12)


@pytest.mark.parametrize("loss", NAMED + COMPOSED, **by_name)
def test_no_nan_at_the_ends(loss):
    truth, score = jnp.meshgrid(jnp.array([0, 0.5, 1]), jnp.array([-jnp.inf, -200, -1, 0, 1, 200, jnp.inf]))

    @jax.jit
    def everything(truth, score):
        values = [loss.risk(truth, score), jax.grad(lambda u: loss.risk(truth, u).sum())(score)]
        for function, at in ((loss.link, truth), (loss.inverse_link, score)) if loss.link else ():
            values += [function(at), jax.grad(lambda x, f=function: f(x).sum())(at)]
        return jnp.stack(values)

    results = everything(truth, score)
    assert results.dtype == jnp.float32
    assert not jnp.isnan(results).any()
    best = jnp.array(loss.domain)
    assert loss.risk(jnp.array([0.0, 1.0]), best).tolist() == [0, 0]


def test_a_loss_that_is_not_margin_based():
    assert cj.binary.cloglog.positive(1.0) != pytest.approx(float(cj.binary.cloglog.negative(-1.0)), rel=0.1)


def test_own_link_and_proper_loss_compose():
    spherical = cj.binary.make_proper(
        lambda e: 1 - e / jnp.hypot(e, 1 - e), lambda e: 1 - (1 - e) / jnp.hypot(e, 1 - e), strict=True
    )
    loss = cj.binary.composite(spherical, cj.binary.make_link(jnp.sqrt, jnp.square))
    scores = jnp.linspace(0, 1, 101)
    assert scores[loss.risk(0.36, scores).argmin()] == pytest.approx(0.6)
    assert "as declared" in loss.assumptions[0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cj.binary.from_partials(lambda u: -u, lambda u: u), "not bounded below"),
        (lambda: cj.binary.from_partials(jnp.log, jnp.exp), "NaN"),
        (lambda: cj.binary.from_partials(lambda u: max(0, 1 - u), jnp.exp), "jax.numpy"),
        (lambda: cj.binary.from_partials(jnp.sum, jnp.exp), "entry by entry"),
        (lambda: cj.binary.from_partials(jax.nn.sigmoid, jnp.exp, convex=True), "not convex"),
        (lambda: cj.binary.from_partials(jnp.exp, jnp.exp, strictly_proper=True), "needs its link"),
        (
            lambda: cj.binary.from_partials(*cj.binary.exponential.partials, link=links.logit, strictly_proper=True),
            "not strictly proper",
        ),
        (lambda: cj.binary.make_proper(lambda e: 1 - e, lambda e: e), "not proper"),
        (lambda: cj.binary.make_link(lambda e: -e, lambda u: -u), "increasing"),
        (lambda: cj.binary.make_link(jnp.sqrt, jnp.sqrt), "does not undo"),
        (lambda: cj.binary.from_name("logistc"), "Did you mean logistic"),
    ],
)
def test_bad_losses_and_false_declarations(build, message):
    with pytest.raises(cj.InputError, match=message):
        build()


def test_the_quick_logistic_risk_is_its_definition_at_any_score():
    scores = np.array([-np.inf, -800, -40, *np.linspace(-6, 6, 97), 1e-9, 40, 800, np.inf])
    for a, b in [(0.3, 0.6), (0.0, 1.0), (0.2, 0.0), (0.0, 0.0)]:
        expected = (a * np.logaddexp(0, -scores) if a else 0) + (
            b * np.logaddexp(0, scores) if b else np.zeros(len(scores))
        )
        found = in_float64(cj.binary.logistic.quick_risk, np.array(a), np.array(b), scores)
        np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-300)
