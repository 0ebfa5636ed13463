"""Training a code column by column, for hinge or a smooth convex loss."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from calibjax._types import Floats
from calibjax.binary.loss import BinaryLoss
from calibjax.learning.examples import Examples
from calibjax.learning.kernels import Solved, column_risks, padded
from calibjax.solvers import devices, hinge, quasi_newton
from calibjax.solvers.elementwise import slope
from calibjax.solvers.linear import Blocks, Solution
from calibjax.solvers.precision import aligned_zeros, in_float64

# A block stays in the cache of one core, and is too small for XLA to share among threads.
_BLOCK_ROWS = 256
_MOST_BLOCKS, _MOST_ENTRIES_IN_BLOCKS = 128, 2**22
_GROUP_ENTRIES, _WIDEST_GROUP = 2**19, 64
_STEPS_BEFORE_A_RESTART = 50


class _Share(NamedTuple):
    """One device's sets of examples, with columns in groups that are solved together."""

    sets: Any
    """How many it has. The arrays may have room for more."""
    x: Any
    """Sets x rows x features; or blocks x features x rows, which a CPU multiplies faster."""
    a: Any
    """The mass on +1, as ``b`` is on -1: sets or blocks x groups x columns x rows."""
    b: Any
    rows: Any
    """Where each column leaves most examples out, its own: sets x groups x rows. Otherwise None."""
    blocks_each: Any
    """How many blocks a set has, or None if it is in one piece."""


def by_columns(
    binary: BinaryLoss, sets: Sequence[Examples], constant: bool, penalty: Floats, tolerance: float, most_steps: int
) -> Solved:
    """Each column is a problem of its own."""
    shares, columns = _laid_out(sets, constant, binary.is_hinge), sets[0].targets[0].shape[1]

    def run(mode: str, start: Floats, steps: int) -> Solved:
        kernel = partial(_kernel, binary, mode, penalty, tolerance, np.array(steps))
        return Solved(*in_float64(devices.on_each, kernel, [shares, start]))

    start = np.zeros((*shares.a.shape[:4], len(penalty)))
    if binary.is_hinge:
        found = run("two hinges" if ((shares.a > 0) & (shares.b > 0)).any() else "one hinge", start, most_steps)
    else:
        found = run("shared", start, done := min(_STEPS_BEFORE_A_RESTART, most_steps))
        while done < most_steps and (open_ := found.errors > tolerance).any():
            again = run("exact", found.weights, more := min(_STEPS_BEFORE_A_RESTART // 5, most_steps - done))
            # A column that had finished keeps its answer, so that it does not depend on its companions.
            again, done = again._replace(steps=again.steps + found.steps), done + more
            masks = (open_[..., None], *[open_] * 4)
            found = Solved(*map(np.where, masks, again, found))
    used = np.arange(start.shape[1]) < shares.sets[:, None]
    return Solved(*(part[used].reshape(len(sets), -1, *part.shape[4:])[:, :columns] for part in found))


def _laid_out(sets: Sequence[Examples], constant: bool, is_hinge: bool) -> _Share:
    """The shares of all the devices, along a first axis.

    On a CPU, sets of moderate size are dealt into blocks, in arrays of one shape. Spare blocks are never touched,
    whereas each new shape would take longer to compile than to solve.
    """
    count, given, columns = max(len(each.x) for each in sets), sets[0].x.shape[1], sets[0].targets[0].shape[1]
    needed = padded(max(int(np.count_nonzero(np.add(*each.targets), axis=0).max()) for each in sets))
    features, gathers = given + constant, needed <= padded(count) // 2
    is_alone = is_hinge or gathers
    room = min(_MOST_ENTRIES_IN_BLOCKS // (_BLOCK_ROWS * (features + 2 * columns)), _MOST_BLOCKS)
    in_blocks = jax.default_backend() == "cpu" and not is_alone and _BLOCK_ROWS <= padded(count) <= room * _BLOCK_ROWS
    size, room = (_BLOCK_ROWS, room) if in_blocks else (padded(count), 0)

    widest = 1 if is_alone else min(max(_GROUP_ENTRIES // max(size, features**2 // 8), 1), _WIDEST_GROUP)
    groups, blocks_each = -(-columns // widest), -(-count // size)
    width, sets_each = -(-columns // groups), -(-len(sets) // (shares := devices.count_for(len(sets))))
    lead = shares, max(room, sets_each * blocks_each)
    x = aligned_zeros((*lead, features, size) if in_blocks else (*lead, size, features))
    a, b = (aligned_zeros((*lead, groups * width, size)) for _ in range(2))
    for at, each in enumerate(sets):
        first = at % sets_each * blocks_each
        place = at // sets_each, slice(first, first + blocks_each)
        by_rows = x[place].swapaxes(1, 2) if in_blocks else x[place]
        _deal(each.x, by_rows[..., :given])
        if constant:
            _deal(np.ones((len(each.x), 1)), by_rows[..., given:])
        for side, targets in zip((a, b), each.targets, strict=True):
            _deal(targets, side[place][:, :columns].swapaxes(1, 2))
    rows = np.argsort(a + b == 0, kind="stable")[..., :needed] if gathers else None
    if rows is not None:
        a, b = np.take_along_axis(a, rows, -1), np.take_along_axis(b, rows, -1)
    a, b = (side.reshape(*lead, groups, width, -1) for side in (a, b))
    held = np.bincount(np.arange(len(sets)) // sets_each, minlength=shares)
    return _Share(held, x, a, b, rows, np.full(shares, blocks_each) if in_blocks else None)


def _deal(rows: Floats, blocks: Floats) -> None:
    """Like cards, so that each block is an even sample of rows that may be sorted."""
    for at, block in enumerate(blocks):
        # Transposing is fast only from rows that lie together.
        hand = np.ascontiguousarray(rows[at :: len(blocks)])
        block[: len(hand)] = hand


@partial(jax.jit, static_argnums=(0, 1))
def _kernel(
    binary: BinaryLoss,
    mode: str,
    penalty: jax.Array,
    tolerance: jax.Array,
    most_steps: jax.Array,
    share: _Share,
    start: jax.Array,
) -> tuple[jax.Array, ...]:
    def solve_next(job: jax.Array, so_far: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        place = lax.div(job, start.shape[1]), lax.rem(job, start.shape[1])
        blocks = _blocks(share, *place)
        if "hinge" in mode:
            x, a, b = blocks.take(0)
            terms = (a + b, jnp.where(a > 0, 1.0, -1.0))
            if mode == "two hinges":
                terms = jnp.vstack([a, b]), jnp.vstack([jnp.ones_like(a), -jnp.ones_like(b)])
            found = Solution(*(part[None] for part in hinge.minimise(x, *terms, penalty, tolerance, most_steps)))
        else:
            expansion = partial(_expansion, binary)
            found = quasi_newton.minimise(
                expansion, blocks, penalty, start[place], tolerance, most_steps, exact_start=mode == "exact"
            )
        objectives, score_errors = _assessed(binary, blocks, penalty, found)
        parts = found.weights, objectives, found.errors, found.steps, score_errors
        return tuple(every.at[place].set(part) for every, part in zip(so_far, parts, strict=True))

    zeros = jnp.zeros(start.shape[:3])
    return lax.fori_loop(0, share.sets * start.shape[1], solve_next, (start, zeros, zeros, zeros.astype(int), zeros))  # type: ignore[no-any-return]


def _blocks(share: _Share, sample: jax.Array, group: jax.Array) -> Blocks:
    if share.blocks_each is None:
        x = share.x[sample] if share.rows is None else share.x[sample, share.rows[sample, group]]
        whole = x, share.a[sample, group], share.b[sample, group]
        return Blocks(lambda _: whole, 1, len(x))

    def take(block: jax.Array | int) -> tuple[jax.Array, ...]:
        at = sample * share.blocks_each + block
        return share.x[at].T, share.a[at, group], share.b[at, group]

    return Blocks(take, share.blocks_each, _BLOCK_ROWS)


def _assessed(binary: BinaryLoss, blocks: Blocks, penalty: jax.Array, found: Solution) -> tuple[jax.Array, jax.Array]:
    """Each column's objective, and the error in its scores."""

    def add(total: tuple[jax.Array, ...], x: jax.Array, a: jax.Array, b: jax.Array) -> tuple[jax.Array, ...]:
        scores = found.weights @ x.T
        moves = jnp.abs(found.remaining @ x.T) * _sensitivity(binary, scores)
        terms = _risks(binary, a, b, scores), a, b
        return *map(jnp.add, total[:3], terms), jnp.maximum(total[3], moves)

    zeros: tuple[jax.Array, ...] = (jnp.zeros((len(found.weights), blocks.size)),) * 4
    *sums, moves = blocks.fold(add, zeros)
    risks, positive, negative = (each.sum(axis=1) for each in sums)
    # A score that runs off for want of examples on one side is never close to its limit, yet decides no tie.
    runs_off = (penalty == 0).any() & ((positive == 0) | (negative == 0))
    return risks + jnp.sum(penalty * found.weights**2, axis=1) / 2, jnp.where(runs_off, 0, moves.max(axis=1))


def _sensitivity(binary: BinaryLoss, scores: jax.Array) -> jax.Array | float:
    """How far a change of each score moves its probability, beside the same change at the threshold."""
    if binary.link is None:
        return 1.0
    link = binary.link
    rates = [slope(lambda u: link.estimate(u).value, at) for at in (scores, jnp.array(binary.threshold))]
    return jnp.minimum(jnp.nan_to_num(rates[0] / rates[1]), 1)


def _risks(binary: BinaryLoss, a: jax.Array, b: jax.Array, scores: jax.Array) -> jax.Array:
    return (binary.quick_risk or partial(column_risks, binary))(a, b, scores)


@partial(jax.jit, static_argnums=0)
def _expansion(binary: BinaryLoss, *arrays: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Jitted so that it is traced once for its several uses."""
    return _risks(binary, *arrays), *(binary.derivatives or partial(_by_autodiff, binary))(*arrays)


def _by_autodiff(binary: BinaryLoss, a: jax.Array, b: jax.Array, scores: jax.Array) -> tuple[jax.Array, jax.Array]:
    first: Callable[[jax.Array], jax.Array] = partial(slope, partial(column_risks, binary, a, b))
    return jax.jvp(first, (scores,), (jnp.ones_like(scores),))
