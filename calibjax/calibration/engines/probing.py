"""What a surrogate's values at sample points show: faults, its rounding, and a rough scale."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from calibjax._types import Floats
from calibjax.calibration.text import listed, number
from calibjax.errors import InputError
from calibjax.solvers.precision import chunk_size, in_chunks
from calibjax.surrogates import FunctionSurrogate, Surrogate
from calibjax.surrogates.functions import loss_vectors
from calibjax.surrogates.territory import Territory

_PROBES = 384
_FAR_SPREADS = (10, 30)
_LEAST_NOISE = 4 * float(np.finfo(float).eps)
_STRETCHES = np.array([1, 1e2, 1e4, 1e6, 1e8])


class Probe(NamedTuple):
    """``scales`` has a typical change in each label's loss. ``overflows`` says that it is NaN for large scores."""

    scales: Floats
    noise: float
    overflows: bool
    ignores_shifts: bool


def losses_at(psi: Surrogate, points: Floats) -> Floats:
    """The loss vector of each row of scores."""
    chunk = chunk_size(psi.labels * psi.dim, entries=2**18, most=128)
    (found,) = in_chunks(partial(_loss_columns, psi), [points.reshape(-1, psi.dim).T], chunk)
    return found.T.reshape(*points.shape[:-1], psi.labels)


@partial(jax.jit, static_argnums=0)
def _loss_columns(psi: Surrogate, scores: jax.Array) -> tuple[jax.Array]:
    return (loss_vectors(psi, scores.T).T,)


def probe(psi: Surrogate, territory: Territory) -> Probe:
    points = territory.samples(0, _PROBES, seed=0)
    others, values = points[::-1], losses_at(psi, points)
    if isinstance(psi, FunctionSurrogate) and np.isnan(values).any():
        row, label = np.argwhere(np.isnan(values))[0]
        raise InputError(
            f"{psi.name} returns NaN for label {label} at u = ({_shown(points[row])}), from "
            f"{psi.program.source_of_nan(label, points[row])}. Correct it, or declare constraints on its scores."
        )
    for label in np.flatnonzero((values == -np.inf).any(axis=0)):
        raise unbounded(psi, int(label))
    for label in np.flatnonzero(~np.isfinite(values).any(axis=0)):
        raise InputError(f"{psi.name} is infinite for label {label} at all scores tried. Declare where it is finite.")

    with np.errstate(invalid="ignore"):
        spans = np.abs(values - values[::-1])
        scales = np.array([np.median(each[np.isfinite(each) & (each > 0)].tolist() or [0]) for each in spans.T])
        scales = np.where(scales > 0, scales, scales.max() or 1)
        sizes = np.abs(values) + scales
        # Over so short a step a second difference is all rounding, even that of a hidden float32.
        near = [losses_at(psi, points + step * (others - points)) for step in (3e-10, 6e-10)]
        noise = np.abs(values - 2 * near[0] + near[1]) / sizes
        shifted = np.abs(losses_at(psi, points + np.linspace(-30, 30, _PROBES)[:, None]) - values) / sizes
        bulge = (losses_at(psi, (points + others) / 2) - (values + values[::-1]) / 2) / (sizes + sizes[::-1])
    rounding = max(float(np.max(noise, initial=0, where=np.isfinite(noise))) / 2, _LEAST_NOISE)
    if psi.is_convex and (bulges := np.argwhere(bulge > 1e-9 + 100 * rounding)).size:
        row, label = bulges[0]
        raise InputError(
            f"{psi.name} is not convex: for label {label} it bulges between u = ({_shown(points[row])}) and "
            f"({_shown(others[row])}). Do not declare it convex."
        )
    far = losses_at(psi, territory.samples(0, _PROBES, seed=1, spreads=_FAR_SPREADS))
    return Probe(scales, rounding, bool(np.isnan(far).any()), bool((shifted <= 1e-12).all()))


def require_bounded(psi: Surrogate, territory: Territory, label: int, best: Floats, value: float, scale: float) -> None:
    """Refuse a loss that keeps falling, by no less each time, as its best scores so far are stretched."""
    inside = territory.inside[0]
    points = inside + _STRETCHES[:, None] * ((best - inside) @ territory.projectors[0])
    values = np.append(value, losses_at(psi, points[1:])[:, label])
    with np.errstate(invalid="ignore"):
        falls = -np.diff(values)
        keeps_falling = (falls > 1e-6 * scale).all() and falls[-1] >= falls[-2] / 2
    if value < -1e100 * scale or (keeps_falling and territory.holds(0, points).all()):
        raise unbounded(psi, label)


def unbounded(psi: Surrogate, label: int) -> InputError:
    if isinstance(psi, FunctionSurrogate):
        return psi.unbounded(label)
    return InputError(f"{psi.name} is not bounded below for label {label}, so its risk has no infimum.")


def _shown(scores: Floats) -> str:
    return listed([number(round(score, 4)) for score in scores.tolist()])
