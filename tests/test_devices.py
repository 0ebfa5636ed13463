import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from calibjax.cli import machine


def results(folder, devices, *commands):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"}
    script, paths = [sys.executable, Path(__file__).with_name("on_devices.py")], [folder / "0", folder / "1"]
    running = [subprocess.Popen([*script, paths[at], *each], env=environment) for at, each in enumerate(commands)]
    try:
        assert not any(each.wait(timeout=900) for each in running)
    finally:
        for each in running:
            each.kill()
    return [json.loads(path.read_text()) for path in paths[: len(commands)]]


def test_one_device_two_devices_and_two_processes_agree(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    one, *others = *results(tmp_path, 1, []), *results(tmp_path, 2, []), *results(tmp_path, 1, [port, "0"], [port, "1"])
    assert len(set(one["curves"][1])) == 5
    assert [each["devices"] for each in (one, *others)] == [1, 2, 2, 2]
    for other in others:
        assert other["witness"] == one["witness"]
        for key in ("gaps", "curves"):
            assert np.array(other[key]) == pytest.approx(np.array(one[key]), rel=0, abs=1e-13)


def test_the_command_line_takes_every_core_and_a_cache_unless_told_otherwise(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 5}, raising=False)
    machine.configure(settings := {"XDG_CACHE_HOME": str(tmp_path)})
    assert (settings["JAX_NUM_CPU_DEVICES"], settings["JAX_COMPILATION_CACHE_DIR"]) == ("3", str(tmp_path / "calibjax"))
    machine.configure(own := {"JAX_NUM_CPU_DEVICES": "1", "JAX_COMPILATION_CACHE_DIR": "mine"})
    assert (own["JAX_NUM_CPU_DEVICES"], own["JAX_COMPILATION_CACHE_DIR"]) == ("1", "mine")
    machine.configure(training := {"JAX_COMPILATION_CACHE_DIR": "mine"}, ["curve"])
    machine.configure(limited := {"JAX_COMPILATION_CACHE_DIR": "mine", "OMP_NUM_THREADS": "3"}, ["curve"])
    assert [each.get("OPENBLAS_NUM_THREADS") for each in (settings, training, limited)] == [None, "1", None]
    (tmp_path / "file").touch()
    machine.configure(blocked := {"XDG_CACHE_HOME": str(tmp_path / "file")})
    assert "JAX_COMPILATION_CACHE_DIR" not in blocked
