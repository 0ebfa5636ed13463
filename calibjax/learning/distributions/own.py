"""Any object with ``sample`` and ``posterior``, as a distribution."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from calibjax._types import Floats
from calibjax.errors import InputError
from calibjax.learning.distributions.distribution import COPIES, Distribution, Nodes
from calibjax.learning.examples import checked_inputs, real_numbers
from calibjax.learning.features import Box

_PROBES = 4096
_SEEDS: dict[str, Callable[[int], Any]] = {
    "seed": int,
    "random_state": int,
    "rng": np.random.default_rng,
    "key": jax.random.key,
}


class Own(Distribution):
    """Risks are means of the true regret over a sample of its inputs."""

    def __init__(self, given: Any) -> None:
        self.given, self.name = given, str(getattr(given, "name", type(given).__name__))
        parameters = inspect.signature(given.sample).parameters
        if not (seeds := [name for name in parameters if name in _SEEDS]):
            raise InputError(
                f"{self.name}.sample must take a size and a seed, so that a curve can be repeated. Call its second "
                f"argument one of {', '.join(_SEEDS)}."
            )
        self._seed = seeds[0]
        self._is_size_first = next(iter(parameters)) != self._seed
        x, _ = self._called(_PROBES, np.random.RandomState(0))
        self.box, self.labels = Box.around(x), self._posterior(x).shape[1]

    def nodes(self, count: int) -> Nodes:
        count -= count % COPIES
        return Nodes(self._called(count, np.random.RandomState(1))[0], np.full(count, 1 / count), COPIES)

    def _draw(self, size: int, random: np.random.RandomState) -> tuple[Floats, NDArray[np.int64]]:
        x, y = self._called(size, random)
        if y.shape != (size,) or not np.isin(y, np.arange(self.labels)).all():
            raise InputError(f"{self.name}.sample must give one label for each row, from 0 to {self.labels - 1}.")
        return x, y.astype(np.int64)

    def _called(self, size: int, random: np.random.RandomState) -> tuple[Floats, Floats]:
        seed = _SEEDS[self._seed](int(random.randint(2**31)))
        found = self.given.sample(size, **{self._seed: seed}) if self._is_size_first else self.given.sample(seed, size)
        if not isinstance(found, tuple | list) or len(found) != 2 or len(x := checked_inputs(found[0])) != size:
            raise InputError(f"{self.name}.sample must give a pair (x, y), with as many rows as it was asked for.")
        self._is_flat = np.ndim(found[0]) == 1
        return x, real_numbers(found[1], "the labels of a sample")

    def _posterior(self, x: Floats) -> Floats:
        p = real_numbers(self.given.posterior(x[:, 0] if self._is_flat else x), "the posterior")
        if p.ndim != 2 or len(p) != len(x) or not ((p >= 0).all() and np.allclose(p.sum(axis=1), 1, rtol=0, atol=1e-5)):
            raise InputError(f"{self.name}.posterior must give a distribution over the labels for each row of x.")
        return p / p.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def chosen(source: Any) -> Distribution:
    if isinstance(source, Distribution):
        return source
    if not all(callable(getattr(source, name, None)) for name in ("sample", "posterior")):
        raise InputError(
            "the distribution must come from cj.distributions, or have the methods sample and posterior, which a "
            f"{type(source).__name__} lacks. For your own examples, use cj.distributions.from_data(x, y)."
        )
    return Own(source)
