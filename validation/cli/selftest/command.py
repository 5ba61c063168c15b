"""The selftest command."""

import statistics
from typing import Annotated

import typer

from padcheck.validation.case.errors import Exit
from padcheck.validation.cli import options as o
from padcheck.validation.cli.console import say
from padcheck.validation.cli.selftest.catalogue import PLANTS
from padcheck.validation.cli.selftest.hunt import Finding, hunt
from padcheck.validation.run.session import DEFAULT_MAX_FAILURES, DEFAULT_TIMEOUT


def _verdict(finding: Finding) -> str:
    if finding.is_right:
        return "caught" if finding.plant.kind else "clean"
    if finding.trouble:
        return "NOT RUN"
    return "MISSED" if finding.plant.kind else "FALSE ALARM"


def selftest(
    device: o.Device = None,
    op: o.Ops = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    triggers: Annotated[
        bool, typer.Option("--triggers", help="Also find each fault's trigger, and test it.")
    ] = False,
) -> int:
    """Run the quick plan on planted faults, and on odd but correct controls."""
    settings = o.settings(device, (), op, seed, jobs, DEFAULT_TIMEOUT, DEFAULT_MAX_FAILURES)
    plants = [plant for plant in PLANTS if not settings.ops or plant.op in settings.ops]
    say(f"{'':12}{'plant':37}{'operator':16}{'reported as':16}{'cases':>6}{'seconds':>9}")
    findings = []
    for finding in hunt(plants, settings, triggers):
        findings.append(finding)
        plant = finding.plant
        kinds = plant.kind if plant.kind and finding.is_right else ", ".join(finding.kinds) or "-"
        figures = f"{finding.cases:6}{finding.seconds:9.1f}"
        figures += f"  {finding.trouble}"
        say(f"{_verdict(finding):12}{plant.name:37}{plant.op:16}{kinds:16}{figures}".rstrip())
        for trigger, tried, contradictions in finding.challenges:
            say(f"{'':12}when {trigger.words}  ({len(contradictions)} of {tried} against)")
    faults = [each for each in findings if each.plant.kind]
    caught = [each for each in faults if each.is_right]
    clean = sum(each.is_right for each in findings) - len(caught)
    say(
        f"\n{len(caught)} of {len(faults)} faults caught,"
        f" {clean} of {len(findings) - len(faults)} controls clean"
    )
    if caught:
        cases = statistics.median(each.cases for each in caught)
        seconds = statistics.median(each.seconds for each in caught)
        say(f"the median fault took {cases:.0f} cases and {seconds:.1f} s, start included")
    if triggers:
        challenges = [each for finding in caught for each in finding.challenges]
        say(
            f"{sum(bool(each.challenges) for each in caught)} got a trigger; fresh cases"
            f" contradict {sum(bool(each.contradictions) for each in challenges)}"
            f" of the {len(challenges)} triggers"
        )
    wrong = [each for each in findings if not each.is_right]
    if any(not each.trouble for each in wrong):
        return Exit.FAILS
    return Exit.INCOMPLETE if wrong or not findings else Exit.CONFORMS
