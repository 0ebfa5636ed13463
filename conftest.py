import gc
from pathlib import Path

import jax
import pytest

from tests.manual import without_pytorch

MEMORY_MAPS = Path("/proc/self/maps")
MOST_MAPS = 20_000

# By default the collector walks JAX's caches of traced programs so often that it takes a twentieth of the time.
gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption(
        "--torch", action="store_true", help="Run the tests and examples that need PyTorch, and no others."
    )


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "pytorch" and not config.getoption("torch")) or None


def pytest_collection_modifyitems(config, items):
    with_torch = config.getoption("torch")

    def is_wanted(item):
        if "pytorch" in (item.path.parent.name, item.path.stem) or item.get_closest_marker("torch"):
            return with_torch
        if not isinstance(item, pytest.DoctestItem) or item.path.suffix != ".md":
            return not with_torch
        lines = without_pytorch(item.dtest.docstring).split("\n")
        others = [example for example in item.dtest.examples if lines[example.lineno]]
        if with_torch:
            return len(others) < len(item.dtest.examples)
        item.dtest.examples = others
        return bool(others)

    items[:] = filter(is_wanted, items)


@pytest.fixture(autouse=True, scope="module")
def room_for_more_kernels():
    """The whole suite compiles 10 GB of kernels, on some versions with more memory maps than Linux allows (65,530)."""
    if MEMORY_MAPS.exists() and MEMORY_MAPS.read_bytes().count(b"\n") > MOST_MAPS:
        jax.clear_caches()
        gc.collect()


@pytest.fixture(autouse=True)
def examples_as_a_reader_runs_them(request):
    """In an empty folder, since they write files; and those of the reference with only the names that they import."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        if "\nExamples:" in request.node.dtest.docstring.replace(" ", ""):
            request.node.dtest.globs.clear()
