"""The fuzzers' targets on seeded input, which needs no atheris, and what the fuzzers found."""

import copy
import json
import random
from pathlib import Path

import pytest

import calibjax as cj
from tests.fuzz import run, targets


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mutant(rng):
    data = bytearray(rng.randbytes(1) + rng.choice(run.MATRICES))
    for _ in range(rng.randrange(4)):
        data[rng.randrange(len(data))] = rng.choice(b'01,;\n -/."%#e\xff')
    return bytes(data)


@pytest.mark.parametrize("name", targets.TARGETS)
def test_parsers_raise_nothing_but_input_errors(name):
    rng = random.Random(0)
    for _ in range(200):
        targets.TARGETS[name](mutant(rng) if name == "matrix" else rng.randbytes(rng.randrange(10)))


@pytest.mark.parametrize("value", ["inf", "0.5", float("inf"), [], {}])
def test_a_curve_whose_run_is_not_a_finite_number_is_refused(value):
    record = copy.deepcopy(targets.CURVES)
    method = next(iter(record["methods"].values()))
    next(iter(method["sizes"].values()))["runs"]["0"]["excess"] = value
    Path("curves").write_text(json.dumps(record))
    with pytest.raises(cj.InputError, match="curves"):
        cj.load_curves("curves")
