"""``make paper`` and ``make test`` in fresh clones of this commit and of the first release, set-up aside.

Both together take about half an hour, so ``make bench`` leaves this out. Arguments choose among the targets.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import USERS_ENVIRONMENT
from benchmarks.common import against, timed

FIRST_RELEASE = "37abc0e"
AIMS = {"paper": 3, "test": 1}


def run(folder: Path, *command: str) -> None:
    subprocess.run(command, cwd=folder, env=USERS_ENVIRONMENT, check=True, stdout=sys.stderr)


def installed_clone(commit: str, parent: Path) -> Path:
    clone = parent / commit
    run(parent, "git", "clone", "--quiet", "--no-checkout", str(Path.cwd()), commit)
    run(clone, "git", "checkout", "--quiet", commit)
    run(clone, "make", "install")
    return clone


def main(targets: list[str]) -> str | int:
    if not set(targets) <= set(AIMS):
        return f"The targets are {' and '.join(AIMS)}."
    with tempfile.TemporaryDirectory() as folder:
        clones = [installed_clone(commit, Path(folder)) for commit in (FIRST_RELEASE, "HEAD")]
        for target in targets:
            before, now = (timed(partial(run, clone, "make", target))[0] for clone in clones)
            ratio = before / now
            times = f"{now:.0f} s against {before:.0f} s, ratio {ratio:.2f}"
            print(f"make {target}: {times}; {against(ratio, AIMS[target])}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(AIMS)))
