"""The command line: arguments in, results out. Commands import JAX only once they run."""

import contextlib
import gc
import json
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import click

from calibjax.cli import machine
from calibjax.cli.commands import calibjax
from calibjax.errors import InputError

# 0, 1 and 3 are verdicts, so nothing else may exit with them.
_BAD_INPUT, _CRASH, _INTERRUPTED, _BROKEN_PIPE = 2, 70, 130, 141


def main() -> NoReturn:
    # A class name that the terminal cannot show must not cost the user the verdict.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    machine.configure(os.environ, sys.argv[1:])
    # By default the collector keeps walking JAX's modules and traced programs.
    gc.set_threshold(50_000)
    status = run(sys.argv[1:])
    # Python's last collections would walk all of JAX, for a third of a second.
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status. Click's own loop would exit 1 on Ctrl-C or a closed pipe."""
    try:
        with calibjax.make_context("calibjax", list(arguments)) as context:
            return int(calibjax.invoke(context) or 0)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
        return _failed(error.format_message(), arguments, _BAD_INPUT)
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        return _failed(str(error), arguments, _BAD_INPUT)
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except Exception as error:
        traceback.print_exc()
        click.echo("calibjax crashed. This is a bug, and says nothing about your surrogate.", err=True)
        return _failed(repr(error), arguments, _CRASH)


def _failed(message: str, arguments: Sequence[str], status: int) -> int:
    if "--json" in arguments:
        with contextlib.suppress(OSError):
            click.echo(json.dumps({"error": message}))
    return status
