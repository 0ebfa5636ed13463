"""Install calibjax as a stranger would, from a wheel or from the git repository, and use it outside the checkout."""

import json
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def built_wheel(folder):
    # Built from a copy, since setuptools would reuse whatever an earlier build left in the checkout.
    shutil.copytree(ROOT / "calibjax", folder / "source" / "calibjax", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder / "source")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, folder / "source"], check=True
    )
    return next(folder.glob("calibjax-*.whl"))


def main(kind):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = built_wheel(folder) if kind == "wheel" else f"git+{ROOT.as_uri()}"
        venv.create(folder / "env", with_pip=True)

        def run(program, *arguments, status=0):
            done = subprocess.run(
                [folder / "env" / "bin" / program, *arguments], cwd=folder, capture_output=True, text=True
            )
            assert done.returncode == status, done.stderr
            return done

        run("pip", "install", "-q", "--no-compile", "--constraint", ROOT / "constraints.txt", source)
        problem = ["--loss", "zero-one:3", "--code", "one-vs-all", "--binary", "hinge", "--certificate", "proof.json"]
        report = json.loads(run("calibjax", "verify", *problem, "--json", "--plot", "gap.pdf", status=1).stdout)
        assert report["verdict"] == "not_calibrated"
        assert (folder / "gap.pdf").read_bytes().startswith(b"%PDF")
        assert "CONFIRMED" in run("calibjax", "check", "proof.json").stdout
        assert "site-packages" in run("python", "-c", "from calibjax import *; print(losses.__file__)").stdout
        assert "calibjax[sklearn]" in run("python", "-c", "import calibjax.estimator", status=1).stderr
        without_torch = "import calibjax; calibjax.surrogates.from_torch(max, labels=2)"
        assert "calibjax[torch]" in run("python", "-c", without_torch, status=1).stderr
    print(f"Installed from {kind}, calibjax verifies, checks and draws.")


if __name__ == "__main__":
    main(*sys.argv[1:])
