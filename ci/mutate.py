"""Mutation test of the shipped kernels: how many mechanical faults does the quick gate catch?

    python ci/mutate.py [--file pieces.cl ...] [--only N ...] [--paths-only]

Each mutant is one changed token in a scratch copy of the package. On PoCL and then in the
simulator it runs the cases that reach its kernel: first the tests' own for each path,
and then the quick plan, as CI does. Survivors are listed with the reason that
ci/equivalent_mutants.toml gives. It takes hours on two cores; --paths-only leaves out the plan.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import NamedTuple

from more_itertools import roundrobin

import padcheck.device
from padcheck.validation.case.outcome import Effort
from padcheck.validation.generate.plan import Level, Plan
from padcheck.validation.ops.case_files import CaseFile
from padcheck.validation.run.messages import Setup, Task
from padcheck.validation.run.pool import Pool
from padcheck.validation.targets.loading import Spec

PACKAGE = Path(padcheck.__file__).parent
KERNELS = Path("device/opencl/kernels")
PATHS = Path(__file__).parents[1] / "tests/device/kernel_paths.json"
TARGETS = PATHS.with_name("path_targets.py")
DEVICES = ("pocl", "oclgrind")
CHANGES = (
    # Comparisons
    (r" < ", " <= "),
    (r" <= ", " < "),
    (r" > ", " >= "),
    (r" >= ", " > "),
    (r" == ", " != "),
    (r" != ", " == "),
    (r" && ", " || "),
    (r" \|\| ", " && "),
    # Off by one
    (r" [-+] [12]\b(?! \*)", ""),
    (r"(?<=[a-z] = )0(?=;)", "1"),
    (r"get_global_id\(0\)", "(get_global_id(0) + 1)"),
    # Swapped arguments
    (r"\bmin\(", "max("),
    (r"\bmax\(", "min("),
    (r"(?<=\w\()([\w.>-]+), ([\w.>\[\]-]+)(?=[,)])", r"\2, \1"),
    (r"(?<=, )([\w.>\[\]-]+), ([\w.>\[\]-]+)(?=\))", r"\2, \1"),
    (r"(?<=[=(] )([\w.>-]+) - ([\w.>-]+)(?=[;,)])", r"\2 - \1"),
)


class Mutant(NamedTuple):
    file: str
    line: int
    text: str


def mutants():
    for path in sorted((PACKAGE / KERNELS).glob("*.cl")):
        for number, line in enumerate(path.read_text().splitlines()):
            if not line.lstrip().startswith(("//", "#", "typedef", "enum", "static", "kernel")):
                for pattern, change in CHANGES:
                    for match in re.finditer(pattern, line):
                        text = line[: match.start()] + match.expand(change) + line[match.end() :]
                        if text != line:
                            yield Mutant(path.name, number, text)


def users(file):
    """The variants whose program holds this file. None at all stands for all."""
    if file == "common.cl":
        return set()
    paths = (PACKAGE / KERNELS).glob("*.cl")
    including = [x.name for x in paths if f'#include "{file}"' in x.read_text()]
    return {Path(file).stem}.union(*map(users, including))


def pool_on(device, jobs, timeout):
    return Pool(Setup(device, (Spec(str(TARGETS)),)), jobs, timeout)


def planned_tasks(loaded):
    simulated = loaded.device.type == "simulator"
    pairs = zip(loaded.operators, loaded.targets, strict=True)
    plans = [Plan(operator, target.domain, Level.QUICK, 0, simulated) for operator, target in pairs]
    each = [[Task(n, x.id, x.case) for x in plan.cases()] for n, plan in enumerate(plans)]
    return list(roundrobin(*each))


def unmutated(device, jobs, paths_only):
    """The tasks with the variants that each runs. All must pass."""
    with pool_on(device, jobs, 60) as pool:
        loaded = pool.start()
        ops = [operator.name for operator in loaded.operators]
        tasks = [Task(ops.index(x.op), x.id, x, Effort.THOROUGH) for x in CaseFile(PATHS).cases()]
        results = list(pool.each(tasks if paths_only else tasks + planned_tasks(loaded)))
    if any(result.outcome.status != "passed" for result in results):
        sys.exit(f"the gate does not pass on {device} without a mutant")
    return [(result.task, set(result.outcome.variants)) for result in results]


def first_failure(mutant, plans, jobs):
    wanted = users(mutant.file)
    os.environ["ONLY_VARIANTS"] = " ".join(wanted)
    for device, plan in plans.items():
        tasks = [task for task, variants in plan if variants and (not wanted or wanted & variants)]
        with pool_on(device, jobs, 20) as pool:
            pool.start()
            for result in pool.each(tasks):
                if result.outcome.kind:
                    # The next mutant is likely to be on the same path.
                    plan.sort(key=lambda each: each[0].id != result.task.id)
                    return result.outcome.kind
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--file", nargs="+", help="only the mutants of these kernel files")
    parser.add_argument("--paths-only", action="store_true", help="without the quick plan")
    parser.add_argument("--jobs", type=int, default=2, help="worker processes")
    parser.add_argument("--only", type=int, nargs="+", help="only the mutants with these numbers")
    parser.add_argument("--devices", nargs="+", default=DEVICES, help="only on these devices")
    arguments = parser.parse_args()
    reasons = tomllib.loads(Path(__file__).with_name("equivalent_mutants.toml").read_text())
    killed, survivors = 0, []
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "padcheck")
        shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
        sys.path.insert(0, scratch)  # workers import from the parent's path
        plans = {
            device: unmutated(device, arguments.jobs, arguments.paths_only)
            for device in arguments.devices
        }
        for number, mutant in enumerate(mutants()):
            if mutant.file not in (arguments.file or [mutant.file]) or number not in (
                arguments.only or [number]
            ):
                continue
            path = copy / KERNELS / mutant.file
            original = path.read_text()
            lines = original.splitlines()
            lines[mutant.line] = mutant.text
            path.write_text("\n".join(lines) + "\n")
            kind = first_failure(mutant, plans, arguments.jobs)
            path.write_text(original)
            # One that does not compile says nothing of the gate, and is not counted.
            verdict = {None: "SURVIVED", "build_error": "invalid"}.get(kind, kind)
            print(
                f"{number:3} {verdict:13} {mutant.file}:{mutant.line + 1} {mutant.text.strip()}",
                flush=True,
            )
            killed += kind not in (None, "build_error")
            survivors += [mutant] * (kind is None)
    total = killed + len(survivors)
    print(f"\n{killed} of {total} mutants killed ({killed / total:.1%})")
    found = [reasons.get(mutant.file, {}).get(mutant.text.strip()) for mutant in survivors]
    for mutant, reason in zip(survivors, found, strict=True):
        print(f"{mutant.file}: {mutant.text.strip()}\n    {reason or 'UNEXPLAINED'}")
    return 0 if all(found) else 1


if __name__ == "__main__":
    sys.exit(main())
