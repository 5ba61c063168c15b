"""The options that several commands share."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from padcheck.device.host.scheduler import usable_cores
from padcheck.validation.case.errors import BadInput, unknown
from padcheck.validation.generate.plan import Level
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.report import baseline as baselines
from padcheck.validation.report.redaction import encodable
from padcheck.validation.run.messages import Setup
from padcheck.validation.run.scheduler import Budget, Shard
from padcheck.validation.run.session import DEFAULT_TRIGGER_SECONDS, Settings
from padcheck.validation.targets.loading import Spec
from padcheck.validation.targets.own import OWN

# More workers than this only wait for the one process that makes the cases.
_MAX_DEFAULT_JOBS = 8
DEFAULT_OUT = Path("padcheck-failures")

Device = Annotated[
    str | None,
    typer.Option(
        help="gpu, cpu, pocl, oclgrind, host, platform:device indices, or part of a name."
        " Default: PYOPENCL_CTX, else the first GPU, else the first OpenCL CPU."
        " For torch, CuPy and JAX targets: cuda, cuda:N or host. Default: CUDA, if there is one.",
    ),
]
Targets = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        help="FILE.py, FILE.py:NAME, numpy, torch, cupy, onnxruntime or opencv."
        " May be repeated. Default: padcheck's own operators.",
    ),
]
Ops = Annotated[
    list[str] | None,
    typer.Option(
        "--op",
        help=f"Only this operator: {', '.join(OPERATORS)}, or your own. May be repeated.",
    ),
]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seed of the drawn cases.")]
Jobs = Annotated[
    int | None, typer.Option(min=1, max=256, help="Worker processes. Default: one a core, up to 8.")
]
Timeout = Annotated[
    float, typer.Option(help="Seconds for one case. Starting and building are not counted.")
]
MaxFailures = Annotated[
    int, typer.Option(min=0, help="Stop a target after this many new failing cases; 0 never stops.")
]
TriggerTime = Annotated[
    float,
    typer.Option(
        envvar="PADCHECK_TRIGGER_TIME", help="Seconds to seek each fault's trigger; 0 seeks none."
    ),
]
JsonFile = Annotated[Path | None, typer.Option("--json", help="Write the results to this file.")]
JunitFile = Annotated[Path | None, typer.Option("--junit", help="Write JUnit XML to this file.")]
FailuresDir = Annotated[
    Path, typer.Option("--out", help="Gets a case file for each distinct failure.")
]
LevelName = Annotated[Level, typer.Option(case_sensitive=False, help="Which plan to run.")]
BaselineFile = Annotated[
    Path | None, typer.Option("--baseline", help="Known failures: a baseline or a results file.")
]
NoSimulator = Annotated[
    bool, typer.Option("--no-simulator", help="Run no case of an OpenCL target in Oclgrind too.")
]
Verbose = Annotated[
    bool,
    typer.Option("--verbose", "-v", help="Also show modes, variants, files and drivers' warnings."),
]
ShardText = Annotated[str, typer.Option("--shard", metavar="I/N", help="Run part I (from 1) of N.")]


def parse_shard(text: str) -> Shard:
    numbers = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise BadInput(f"--shard {text}: expected I/N with I from 1 to N, such as 2/3")
    return Shard(int(numbers[1]), int(numbers[2]))


def operator_names(given: Iterable[str] | None, may_be_declared: bool = False) -> list[str]:
    """An operator that a target's file declares is known only once a worker has loaded it."""
    names = [name.strip().lower() for each in given or () for name in each.split(",")]
    for name in names:
        if name not in OPERATORS and not may_be_declared:
            raise BadInput(unknown("operator", name, OPERATORS))
    return names


def require_seconds(flag: str, seconds: float) -> float:
    if not 0 < seconds < 1e6 or math.isnan(seconds):
        raise BadInput(
            f"{flag} {seconds:g}: expected a number of seconds above 0 and under a million"
        )
    return seconds


def budget(cases: int | None, seconds: float | None) -> Budget:
    return Budget(cases, math.inf if seconds is None else require_seconds("--time", seconds))


def settings(
    device: str | None,
    targets: Sequence[str] | None,
    ops: Sequence[str] | None,
    seed: int,
    jobs: int | None,
    timeout: float,
    max_failures: int,
    baseline: Path | None = None,
    trigger_time: float = DEFAULT_TRIGGER_SECONDS,
    no_simulator: bool = True,
) -> Settings:
    if device is not None and not device.strip():
        raise BadInput("--device is empty; leave it out for the default device")
    return Settings(
        Setup(device, tuple(map(Spec.parse, targets or [OWN]))),
        operator_names(ops, bool(targets)),
        seed,
        jobs or min(usable_cores(), _MAX_DEFAULT_JOBS),
        require_seconds("--timeout", timeout),
        max_failures,
        baselines.BaselineFile(baseline) if baseline else None,
        trigger_time and require_seconds("--trigger-time", trigger_time),
        simulates=not no_simulator,
    )


Cases = Annotated[
    int | None, typer.Option(min=1, help="Only the first cases of each target's plan.")
]
Seconds = Annotated[
    float | None, typer.Option(help="Stop after these seconds, shared between the targets.")
]
Title = Annotated[str, typer.Option(metavar="TEXT", help="The report's title.")]
Meta = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="A field for the report. Repeatable.")
]


def meta_fields(pairs: Sequence[str] | None) -> dict[str, str]:
    fields = {}
    for pair in pairs or ():
        key, equals, value = encodable(pair).partition("=")
        if not (equals and key.strip()) or key.strip() in fields:
            raise BadInput(f"--meta takes KEY=VALUE, each key once, not {pair!r}")
        fields[key.strip()] = value.strip()
    return fields
