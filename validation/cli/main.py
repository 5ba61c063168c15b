"""Puts the commands together, and turns every ending into an exit status."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import Annotated, Any

import typer

import padcheck
from padcheck.validation.case.errors import BadInput, Exit, Unavailable
from padcheck.validation.cli import commands, qualify, tools
from padcheck.validation.cli.bench import command as bench
from padcheck.validation.cli.selftest import command as selftest
from padcheck.validation.report.text import printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"padcheck {padcheck.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Check tensor data-movement kernels against a golden model, to the bit.

    Exit status: 0 conforms, 1 does not, 2 bad usage or input, 3 no such device or incomplete,
    130 interrupted.
    """


def _with_exit_status(command: Callable[..., int]) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapped(*arguments: Any, **keywords: Any) -> None:
        try:
            raise typer.Exit(int(command(*arguments, **keywords)))
        except typer.Exit:
            raise
        except BadInput as error:
            status, message = Exit.BAD_INPUT, str(error)
        except (Unavailable, OSError) as error:
            status, message = Exit.INCOMPLETE, str(error)
        except KeyboardInterrupt:
            status, message = Exit.INTERRUPTED, "interrupted"
        except Exception as error:  # Python's own status 1 would read as "does not conform"
            status, message = Exit.INCOMPLETE, f"padcheck itself failed: {error!r}"
        with contextlib.suppress(OSError):
            typer.echo(printable(f"padcheck: {message}"), err=True)
        raise typer.Exit(int(status))

    return wrapped


for _command in (
    tools.devices,
    commands.run,
    commands.fuzz,
    commands.replay,
    tools.new,
    selftest.selftest,
    bench.bench,
    qualify.qualify,
    tools.report,
):
    app.command()(_with_exit_status(_command))


def _hung_up(number: int, frame: object) -> None:
    """A closing terminal sends it twice, and the second must not cut the saving short."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt


def _unraisable(lost: sys.UnraisableHookArgs) -> None:
    """Python drops an interrupt that lands in a finalizer or a collector's callback."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    sys.unraisablehook = _unraisable
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _hung_up)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Hypothesis would otherwise leave a cache folder wherever padcheck is run.
    try:
        home = tempfile.TemporaryDirectory(prefix="padcheck-", ignore_cleanup_errors=True)
    except OSError as error:
        typer.echo(f"padcheck: there is no room for temporary files: {error}", err=True)
        sys.exit(Exit.INCOMPLETE)
    with home:
        os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = home.name
        app(prog_name="padcheck")
