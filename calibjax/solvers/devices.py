"""Running one kernel on every device at once, each with its own share of the problems."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_AXIS = "devices"
_TRACED = object()
# A second compilation costs more than a few idle devices do, but less than many.
_MOST_LEFT_IDLE = 4


def count_for(shares: int) -> int:
    """How many devices should take this many shares of work."""
    count = jax.device_count()
    return 1 if shares == 1 and count > _MOST_LEFT_IDLE and jax.process_count() == 1 else count


def on_each(kernel: Callable[..., Any], shares: Sequence[Any]) -> Any:
    """Call a kernel on pytrees of arrays whose first axis has an entry for each device; its results get that axis.

    The arguments that a ``partial`` binds go to every device. Those that are not floats or arrays are static. Across
    hosts, every process must make the same call, and each gets all the results.
    """
    function, bound = (kernel.func, kernel.args) if isinstance(kernel, partial) else (kernel, ())
    if len(jax.tree.leaves(shares)[0]) == 1:
        return jax.tree.map(_WithAxis, kernel(*jax.tree.map(lambda array: array[0], shares)))
    leaves, structure = jax.tree.flatten(bound)
    static = tuple(_TRACED if _is_data(leaf) else leaf for leaf in leaves)
    if jax.process_count() > 1:
        sharding = NamedSharding(_mesh(), PartitionSpec(_AXIS))
        shares = jax.tree.map(lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__), shares)
    return _sharded(function, structure, static)([leaf for leaf in leaves if _is_data(leaf)], shares)


class _WithAxis:
    """One device's result, which gains its axis only when it is read, so that the caller need not wait for it."""

    def __init__(self, array: jax.Array) -> None:
        self.array = array

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.array)[None]


def _is_data(leaf: object) -> bool:
    return isinstance(leaf, np.ndarray | np.generic | jax.Array | float)


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (_AXIS,))


@lru_cache(maxsize=128)
def _sharded(function: Callable[..., Any], structure: Any, static: tuple[Any, ...]) -> Callable[..., Any]:
    across_hosts = jax.process_count() > 1

    def on_one(data: list[jax.Array], share: Any) -> Any:
        given = iter(data)
        bound = jax.tree.unflatten(structure, [next(given) if leaf is _TRACED else leaf for leaf in static])
        results = function(*bound, *jax.tree.map(lambda array: array[0], share))
        return jax.tree.map(lambda array: jax.lax.all_gather(array, _AXIS) if across_hosts else array[None], results)

    whole, split = PartitionSpec(), PartitionSpec(_AXIS)
    specs: dict[str, Any] = {"in_specs": (whole, split), "out_specs": whole if across_hosts else split}
    return jax.jit(jax.shard_map(on_one, mesh=_mesh(), check_vma=False, **specs))
