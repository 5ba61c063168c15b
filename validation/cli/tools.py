"""The commands around the checks: devices, new and report."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from padcheck.validation.case.errors import BadInput, Exit, Unavailable
from padcheck.validation.cli import options as o
from padcheck.validation.cli.console import say, show_results
from padcheck.validation.cli.outputs import Outputs, require_writable
from padcheck.validation.report.baseline import BaselineFile, write_baseline
from padcheck.validation.report.merge import merge
from padcheck.validation.report.redaction import encodable
from padcheck.validation.report.results import read_results
from padcheck.validation.report.text import headline, table
from padcheck.validation.run.messages import Setup
from padcheck.validation.run.pool import Pool
from padcheck.validation.runtimes import cuda
from padcheck.validation.runtimes.host import host_info
from padcheck.validation.runtimes.opencl.drivers import (
    HOW_TO_GET,
    POCL_PLATFORM,
    SIMULATOR,
    simulator_library,
)
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.targets.starter import StarterKind, write_starter


def _listed(device: str) -> list[DeviceInfo]:
    with Pool(Setup(device), 1, 1) as pool:
        try:
            return pool.list_devices()
        except Unavailable as error:
            say(f"warning: {error}")
            return []


def devices() -> int:
    """What can be tested here, and how to get what is missing."""
    found = [(info.index, info) for info in _listed("any")]
    if simulator_library() and all(info.type != "simulator" for _, info in found):
        found += [(SIMULATOR, info) for info in _listed(SIMULATOR)]
    rows = [("--device", "type", "name", "platform", "driver", "has", "largest buffer")]
    for flag, info in [*found, ("host", host_info())]:
        size = f"{info.largest_buffer >> 20:,} MiB"
        has = ", ".join(info.features)
        rows.append((flag, info.type, info.name, info.platform, info.driver, has, size))
    say("\n".join(table(rows, left=6)))
    present = {info.type for _, info in found} | {info.platform for _, info in found}
    for name, sign in ("gpu", "gpu"), ("pocl", POCL_PLATFORM), (SIMULATOR, "simulator"):
        if sign not in present:
            say(f"no {name}: {HOW_TO_GET[name]}")
    if cuda.PLATFORM in present:
        say("cuda:N is for torch, CuPy and JAX targets, and the other devices are OpenCL's")
    else:
        say(f"no cuda: {cuda.HOW_TO_GET}")
    return Exit.CONFORMS


def new(
    op: Annotated[str, typer.Argument(help="The operator.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.py", help="The file to create.")],
    kind: Annotated[
        StarterKind, typer.Option(case_sensitive=False, help="What the kernel is written in.")
    ] = StarterKind.OPENCL,
) -> int:
    """Write a kernel and its target, to start from."""
    (name, *others) = o.operator_names([op])
    if others:
        raise BadInput("name one operator")
    require_writable(file)
    for line in write_starter(name, file, kind):
        say(line)
    return Exit.CONFORMS


def report(
    files: Annotated[list[Path], typer.Argument(metavar="RESULTS.json...", help="Results files.")],
    html: Annotated[Path | None, typer.Option(help="Write the report to this file.")] = None,
    json_file: o.JsonFile = None,
    junit: o.JunitFile = None,
    save_baseline: Annotated[
        Path | None, typer.Option(help="Write the failures as a baseline.")
    ] = None,
    title: o.Title = "",
    meta: o.Meta = None,
    verbose: o.Verbose = False,
) -> int:
    """Merge shards, and set several devices side by side. Exits with the worst verdict."""
    outputs = Outputs(
        {"report": html, "junit": junit, "results": json_file, "baseline": save_baseline}, files
    )
    earlier = [BaselineFile(path) for path in [outputs.earlier("baseline")] if path]
    runs = merge([(path, read_results(path)) for path in files])
    for results in runs:
        results.title, results.meta = (
            encodable(title) or results.title,
            results.meta | o.meta_fields(meta),
        )
    if len(runs) > 1 and (json_file or save_baseline):
        raise BadInput(
            f"--json and --save-baseline hold one run, but these files are of {len(runs)}"
        )
    rows = [("device", "level", "verdict", "passed", "failed", "skipped")]
    for results in runs:
        say(f"device: {results.device.label}")
        show_results(results, verbose=verbose)
        say()
        summary, level = results.summary, results.plan.level if results.plan else results.command
        numbers = f"{summary.passed:,}", f"{summary.failed:,}", f"{summary.skipped:,}"
        rows.append((results.device.label, level, headline(results), *numbers))
    if len(runs) > 1:
        say("\n".join(table(rows, left=3)))
    exits = {results.exit for results in runs}
    status = Exit.CONFORMS if exits == {Exit.CONFORMS} else Exit.INCOMPLETE
    outputs.remove_earlier()
    save = partial(write_baseline, results=runs[0], earlier=earlier)
    return outputs.write(Exit.FAILS if Exit.FAILS in exits else status, runs, save)
