import os
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import matplotlib
import numpy as np
import pypdfium2
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Polygon

import calibjax as cj
from calibjax.plots.triangle import CORNERS
from tests.problems import EXAMPLE_1, problem

HINGE = cj.surrogates.from_code(cj.codes.one_vs_all(3), cj.binary.hinge)
NAMES = ["$\\nonsense$", "_b", "c"]
NAMED = cj.losses.from_matrix(1 - np.eye(3), label_names=NAMES, prediction_names=NAMES)
STORED = Path(__file__).parent / "stored" / "curves-v1.json"
DRAWINGS = {
    "gap_map": lambda ax=None: cj.plots.gap_map(cj.verify(NAMED, HINGE), ax, resolution=12),
    "decision_cells": lambda ax=None: cj.plots.decision_cells(NAMED, ax),
    "partial_losses": lambda ax=None: cj.plots.partial_losses([cj.binary.poisson, cj.binary.hinge], ax),
    "links": lambda ax=None: cj.plots.links([cj.binary.logistic, cj.binary.hinge], ax),
    "code_matrix": lambda ax=None: cj.plots.code_matrix(cj.codes.low_rank(NAMED), ax),
    "risk_lines": lambda ax=None: cj.plots.risk_lines(cj.losses.from_matrix(EXAMPLE_1), ax),
    "curves": lambda ax=None: cj.plots.curves(cj.load_curves(STORED), ax),
    "calibration_functions": lambda ax=None: cj.plots.calibration_functions({"$\\x$": cj.bound(NAMED, HINGE)}, ax),
}


def area(corners):
    x, y = np.transpose(corners)
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 / (np.sqrt(3) / 4)


def cell_areas(ax):
    return [area(cell.get_xy()) for cell in ax.patches if isinstance(cell, Polygon)]


def failing_area(ax):
    regions = [patch for patch in ax.patches if isinstance(patch, PathPatch) and patch.get_label() == "gap is 0"]
    return sum(area(loop) for region in regions for loop in region.get_path().to_polygons())


def test_the_cells_the_failing_region_and_the_witness_are_where_they_belong():
    report = cj.verify(NAMED, HINGE)
    ax = cj.plots.gap_map(report, resolution=12)
    assert cell_areas(ax) == pytest.approx([1 / 3] * 3)
    assert failing_area(ax) == pytest.approx(1 / 4, abs=0.005)
    stars = np.vstack([line.get_xydata() for line in ax.lines])
    np.testing.assert_allclose(stars, np.array([report.witness.p, *report.witness.others]) @ CORNERS, atol=1e-12)


@pytest.mark.parametrize("rest", [0.1, 0.3])
def test_a_slice_has_the_failing_area_of_the_closed_form_even_off_the_lattice(rest):
    corners = np.column_stack([(1 - rest) * np.eye(3), [rest] * 3])
    ax = cj.plots.gap_map(cj.verify(*problem("zero-one:4", "one-vs-all", "hinge")), corners=corners, resolution=24)
    assert failing_area(ax) == pytest.approx(1 - 3 * (1 - 0.5 / (1 - rest)) ** 2, abs=0.005)
    assert (len(cell_areas(ax)), sum(cell_areas(ax))) == (3 + (rest > 1 / 4), pytest.approx(1))


def test_a_failure_on_the_sides_alone_is_a_line_and_no_area():
    psi = cj.surrogates.from_function(lambda y, u: jnp.exp(u.mean() - u[y]), labels=3, dim=3)
    ax = cj.plots.gap_map(cj.gap(NAMED, psi, [1, 0, 0]), resolution=9)
    (sides,) = (patch.get_path() for patch in ax.patches if "side alone" in patch.get_label())
    assert (len(sides), failing_area(ax)) == (3 * 9 * 2, 0)


def test_a_small_gap_beside_a_boundary_is_not_hatched():
    loss = cj.losses.from_matrix([[0, 1, 1], [1.000001, 0, 1], [1, 1, 0]])
    gaps = cj.gap(loss, cj.surrogates.from_code(cj.codes.one_vs_all(3), cj.binary.logistic), [1, 0, 0])
    assert failing_area(cj.plots.gap_map(gaps, resolution=12)) == 0


def test_a_slice_through_the_witness_shows_it_and_another_does_not():
    report = cj.verify(*problem("zero-one:5", "one-vs-all", "hinge"))
    assert len(cj.plots.gap_map(report, corners="witness", resolution=4).lines) == 2
    apart = np.full((3, 5), 0.1) + 0.5 * np.eye(3, 5)
    assert not cj.plots.gap_map(report, corners=apart, resolution=4).lines
    with pytest.raises(cj.InputError, match="does not lie on this slice"):
        cj.plots.gap_map(report, corners=apart, marks={"p": report.witness.p})


def test_corners_are_labels_by_name_or_number_or_distributions():
    loss = cj.losses.from_matrix(cj.losses.absolute(4).matrix, label_names=["3", "b", "c", "d"])
    for corners in ("3, b, d", [0, 1, 3], "1,0,0,0; b; 0,0,0,1"):
        # The median is a corner where that holds half the mass.
        assert cell_areas(cj.plots.decision_cells(loss, corners=corners)) == pytest.approx([1 / 4, 1 / 2, 1 / 4])


def test_a_trivial_problem_can_be_drawn():
    ax = cj.plots.gap_map(cj.verify(cj.losses.from_matrix([[1], [2], [3]]), HINGE), resolution=4)
    assert "best: 0" in [text.get_text() for text in ax.texts]


def test_lines_links_losses_and_codes_show_the_right_values():
    ax = cj.plots.risk_lines(cj.losses.from_matrix(EXAMPLE_1), values=[0.1, 0.2, 0.3, 0.4, 0.5])
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.24, 2.4], [0.36, 2.4]])
    eta, score = cj.plots.links(cj.binary.exponential).lines[0].get_xydata()[1:-1].T
    np.testing.assert_allclose(score, np.log(eta / (1 - eta)) / 2, atol=1e-9)
    score, loss = cj.plots.partial_losses(cj.binary.poisson, label=-1).lines[0].get_xydata().T
    assert (score.max(), loss) == (0, pytest.approx(np.exp(score)))
    assert (
        cj.plots.code_matrix(cj.codes.all_pairs(20)).collections[0].get_array() == cj.codes.all_pairs(20).matrix
    ).all()


@pytest.mark.parametrize("draw", DRAWINGS.values(), ids=DRAWINGS)
def test_every_figure_is_vector_with_readable_embedded_text_and_ignores_and_keeps_the_settings(draw, tmp_path):
    given = Figure().add_subplot()
    assert draw(given) is given
    cj.plots.save(given, tmp_path / "own.svg")

    cj.plots.save(ax := draw(), tmp_path / "first.svg")
    cj.plots.save(ax, tmp_path / "a.pdf")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "pdf.fonttype": 3, "savefig.bbox": "tight"}):
        settings = dict(dict.items(matplotlib.rcParams))
        cj.plots.save(draw(), tmp_path / "b.pdf")
        assert dict(dict.items(matplotlib.rcParams)) == settings
    content = (tmp_path / "a.pdf").read_bytes()
    assert content == (tmp_path / "b.pdf").read_bytes()
    assert (b"/FontFile2" in content, b"/Type3" in content, b"/Subtype /Image" in content) == (True, False, False)
    page = pypdfium2.PdfDocument(content)[0]
    assert page.get_width() == pytest.approx(3.25 * 72)
    assert ax.get_title().split()[0] in page.get_textpage().get_text_range()


def test_a_figure_saved_by_matplotlib_itself_keeps_its_glyphs(tmp_path):
    cj.plots.links(cj.binary.logistic).figure.savefig(tmp_path / "a.pdf")
    assert "probability" in pypdfium2.PdfDocument(tmp_path / "a.pdf")[0].get_textpage().get_text_range()


def test_another_process_writes_the_same_bytes(tmp_path):
    script = "import calibjax as cj; ax = cj.plots.decision_cells(cj.losses.absolute(3))\n"
    script += "for kind in ('png', 'svg', 'pdf'): cj.plots.save(ax, 'theirs.' + kind)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    for kind in ("pdf", "svg", "png"):
        cj.plots.save(cj.plots.decision_cells(cj.losses.absolute(3)), tmp_path / f"ours.{kind}")
        assert (tmp_path / f"ours.{kind}").read_bytes() == (tmp_path / f"theirs.{kind}").read_bytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cj.plots.gap_map(NAMED), "result of verify"),
        (lambda: cj.plots.decision_cells(cj.losses.zero_one(4)), "corners="),
        (lambda: cj.plots.decision_cells(cj.losses.zero_one(2)), "needs 3 labels"),
        (lambda: cj.plots.decision_cells(NAMED, corners=[0, 1]), "three corners"),
        (lambda: cj.plots.decision_cells(NAMED, corners=[0, 1, 3]), "between 0 and 2"),
        (lambda: cj.plots.decision_cells(NAMED, Figure()), "one matplotlib Axes"),
        (lambda: cj.plots.risk_lines(NAMED), "not lines in one mean"),
        (lambda: cj.plots.risk_lines(cj.losses.from_matrix(EXAMPLE_1), values=[1, 2, 4, 8, 9]), "affine"),
        (lambda: cj.plots.links("logistic"), "cj.binary"),
        (lambda: cj.plots.panels(width="wide"), "'column', 'page'"),
        (lambda: cj.plots.save(NAMED, "a.pdf"), "Draw it first"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(cj.InputError, match=message):
        call()
