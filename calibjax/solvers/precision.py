"""Running kernels in float64 whatever the user's setting, in chunks of a few fixed sizes."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike, NDArray

from calibjax import _jax_versions
from calibjax.solvers import devices


@contextmanager
def float64_mode() -> Iterator[None]:
    """64-bit mode, in which calls are made at once even inside the user's ``jit`` or ``vmap``."""
    with jax.core.eval_context(), _jax_versions.enable_x64():
        yield


def in_float64(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """Call a kernel in 64-bit mode and return NumPy, since JAX arrays would drop to 32 bits outside it.

    Its arguments must be concrete.
    """
    with float64_mode():
        return jax.tree.map(np.asarray, kernel(*arguments))


def in_chunks(
    kernel: Callable[..., Sequence[jax.Array]], batched: Sequence[NDArray[Any]], chunk: int
) -> list[NDArray[Any]]:
    """Run a jitted kernel, or a ``partial`` of one, over the last axis of its arguments and results, on all devices.

    Each shape costs a compilation, so the batch is padded to whole chunks. They are the same on any number of devices.
    """
    count = batched[0].shape[-1]
    step = chunk * (shares := devices.count_for(-(-count // chunk)))

    def taken(array: NDArray[Any], start: int) -> NDArray[Any]:
        part = array[..., start : start + step]
        if part.shape[-1] < step:
            part = part.take(np.arange(step), axis=-1, mode="clip")
        # Always a copy: JAX may read it after the call returns, and the caller may by then have changed its own.
        copy = aligned_zeros((shares, *part.shape[:-1], chunk), part.dtype)
        np.moveaxis(copy, 0, -2)[:] = part.reshape(*part.shape[:-1], shares, chunk)
        return copy

    with float64_mode():
        parts = [devices.on_each(kernel, [taken(x, start) for x in batched]) for start in range(0, count, step)]
        return [
            np.concatenate([share for each in results for share in np.asarray(each)], axis=-1)[..., :count]
            for results in zip(*parts, strict=True)
        ]


def in_shares(kernel: Callable[..., Sequence[jax.Array]], batched: Sequence[Any]) -> list[NDArray[Any]]:
    """The same over the first axis, for a few large problems: one call, with an equal share on each device."""
    count = len(batched[0])
    size = -(-count // (shares := devices.count_for(count)))

    def split(array: NDArray[Any]) -> NDArray[Any]:
        whole = array if count == shares * size else array.take(np.arange(shares * size), axis=0, mode="clip")
        return whole.reshape(shares, size, *array.shape[1:])

    with float64_mode():
        return [
            np.concatenate(np.asarray(each))[:count] for each in devices.on_each(kernel, jax.tree.map(split, batched))
        ]


def in_blocks(function: Callable[..., Any], batched: Sequence[jax.Array], blocks: int) -> list[jax.Array]:
    """Inside a kernel, work through the last axis in turn. XLA shares larger arrays among threads, at a loss."""
    split = [x.reshape(*x.shape[:-1], blocks, -1) for x in batched]

    def on_block(at: jax.Array) -> tuple[jax.Array, ...]:
        return tuple(function(*(x[..., at, :] for x in split)))

    # An unsigned index needs no test for counting from the end.
    found = jax.lax.map(on_block, np.arange(blocks, dtype=np.uint32))
    return [jnp.moveaxis(part, 0, -2).reshape(*part.shape[1:-1], -1) for part in found]


def aligned_zeros(shape: Sequence[int], dtype: DTypeLike = float) -> NDArray[Any]:
    """JAX on a CPU copies an array unless it starts on a line of the cache."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def chunk_size(entries_each: float, *, entries: int = 2**15, most: int = 1024) -> int:
    """The power of two of problems whose arrays together stay within the processor's cache."""
    return int(min(most, 2 ** max(0, int(np.log2(entries / max(entries_each, 1))))))
