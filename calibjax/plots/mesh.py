"""A lattice on the triangle, and smooth outlines of the regions in which something holds."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from matplotlib.tri import Triangulation
from numpy.typing import NDArray

from calibjax import simplex
from calibjax._types import Floats
from calibjax.plots.triangle import CORNERS

_BISECTIONS = 6
_DOTS_A_SIDE = 600


class Mesh:
    """``weights`` has a row for each node: its weights on the three corners."""

    def __init__(self, resolution: int) -> None:
        grid = simplex.lattice(3, resolution)
        self.resolution, counts = grid.resolution, grid.counts(0, len(grid))
        self.weights = counts / self.resolution
        whole = Triangulation(*(self.weights @ CORNERS).T)
        # Rounding makes slivers of collinear points along the edges, whose vertices are not neighbours.
        is_small = np.ptp(counts[whole.triangles], axis=1).max(axis=1) == 1
        self.triangulation = Triangulation(whole.x, whole.y, whole.triangles[is_small])

    def outline(self, holds: Callable[[Floats], NDArray[np.bool_]]) -> Path | None:
        """The region of the weights for which this holds, or None if it has no node."""
        inside = holds(self.weights)
        if not inside.any():
            return None
        (path,) = Figure().add_subplot().tricontourf(self.triangulation, inside * 1.0, levels=[0.5, 1.5]).get_paths()
        vertices = np.array(path.vertices)
        # The contour crosses edges of the mesh at their midpoints. Bisection finds where it really does.
        heights = np.linalg.solve(CORNERS[1:].T, vertices.T).T
        doubled = np.rint(2 * self.resolution * np.column_stack([1 - heights.sum(axis=1), heights]))
        odd = doubled % 2
        if (crossing := odd.any(axis=1)).any():
            along = (odd * (3 - 2 * odd.cumsum(axis=1)))[crossing]
            first, last = ((doubled[crossing] + sign * along) / (2 * self.resolution) for sign in (1, -1))
            at_first = holds(first)
            for _ in range(_BISECTIONS):
                same = (holds(middle := (first + last) / 2) == at_first)[:, None]
                first, last = np.where(same, middle, first), np.where(same, last, middle)
            vertices[crossing] = (first + last) / 2 @ CORNERS
        return Path(vertices, path.codes)

    def along_sides(self, holds: Callable[[Floats], NDArray[np.bool_]]) -> Path | None:
        """The steps between neighbouring nodes on the sides for which this holds at both ends, or None."""
        shares, steps = np.linspace(0, 1, self.resolution + 1)[:, None], []
        for first, last in zip(np.eye(3), np.roll(np.eye(3), 1, axis=0), strict=True):
            inside, points = holds(nodes := (1 - shares) * first + shares * last), nodes @ CORNERS
            steps += [Path(points[at : at + 2]) for at in np.flatnonzero(inside[:-1] & inside[1:])]
        return Path.make_compound_path(*steps) if steps else None


def simplified(path: Path) -> Path:
    """Without the vertices that lie on a line with their neighbours, which would be most of a file."""
    scale = Affine2D().scale(_DOTS_A_SIDE)
    return path.cleaned(scale, simplify=True).transformed(scale.inverted()) if len(path) else path
