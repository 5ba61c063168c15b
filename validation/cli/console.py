"""What a command prints: a progress bar on a terminal, and plain lines anywhere else."""

import contextlib
import os
import sys
import time
from collections.abc import Collection
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from padcheck.validation.report.results import Failure, Results
from padcheck.validation.report.text import failure_screen, printable, summary_text, verdict_line
from padcheck.validation.run.tally import Tally

_REDRAW_SECONDS = 0.1
_PLAIN_LINE_SECONDS = 10.0
_COLOURS = {"conforms": "green", "fails": "red"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that stops early, such as head, must not change the exit status."""
        self.quiet = True
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


console = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: str = "", style: str | None = None) -> None:
    try:
        console.print(printable(text), style=style)
    except OSError:  # the terminal has hung up, or the output's disk is full
        console.on_broken_pipe()


class Meter:
    """Progress towards a number of cases, or towards the end of a time."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        # The failures that were printed as soon as they were shrunk.
        self.shown: set[object] = set()
        self._total, self._seconds = 0, 0.0
        self._began = self._shown = time.monotonic()

    def start(self, total: int = 0, seconds: float = 0.0) -> None:
        self._total, self._seconds = total, seconds
        self._began = self._shown = time.monotonic()
        if console.is_interactive and not os.environ.get("CI"):
            columns = BarColumn(), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
            self._task = self._bar.add_task("starting", total=1)
            self._bar.start()

    def checked(self, tally: Tally) -> None:
        now = time.monotonic()
        if now - self._shown < (_REDRAW_SECONDS if self._bar else _PLAIN_LINE_SECONDS):
            return
        self._shown, elapsed = now, now - self._began
        rate = (tally.done - tally.results.summary.resumed) / elapsed
        text = (
            f"{tally.done:,} of {self._total:,} cases" if self._total else f"{tally.done:,} cases"
        )
        text += f", {len(tally.results.failures):,} failing"
        if rate:
            left = self._seconds - elapsed if self._seconds else (self._total - tally.done) / rate
            text += f", {rate:,.0f} a second, {timedelta(seconds=round(max(left, 0)))} left"
        if self._bar:
            share = elapsed / self._seconds if self._seconds else tally.done / max(self._total, 1)
            with contextlib.suppress(OSError):
                self._bar.update(self._task, completed=share, description=text, refresh=True)
        else:
            say(text)

    def found(self, failure: Failure) -> None:
        _show(failure)
        self.shown.add((failure.target, failure.id, failure.kind, failure.message))

    def note(self, text: str) -> None:
        self.stop()
        say(text)

    def stop(self) -> None:
        if self._bar:
            with contextlib.suppress(OSError):
                self._bar.stop()
            self._bar = None


def _show(failure: Failure, count: int = 1, was_shown: bool = False) -> None:
    title, _, rest = failure_screen(failure, count, was_shown).partition("\n")
    say("\n" + title, "bold yellow" if failure.known else "bold red")
    if not failure.known:
        say(rest)
    elif failure.cause:
        say(f"  when     {failure.cause}")


def show_results(
    results: Results,
    every_failure: bool = False,
    verbose: bool = False,
    shown: Collection[object] = (),
) -> None:
    say("\n" + summary_text(results, verbose).rstrip())
    for x, count in (
        [(x, 1) for x in results.failures] if every_failure else results.distinct_failures()
    ):
        _show(x, count, (x.target, x.id, x.kind, x.message) in shown)
    say()
    for reason in results.reasons:
        say(f"- {reason}")
    say(verdict_line(results), f"bold {_COLOURS.get(results.verdict, 'yellow')}")
