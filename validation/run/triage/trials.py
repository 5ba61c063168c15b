"""The cases that the search for one trigger knows of, and how each of them ended."""

from collections.abc import Callable, Sequence

from padcheck.validation.case.case import Case
from padcheck.validation.case.conditions import Trigger
from padcheck.validation.case.outcome import Kind, Outcome
from padcheck.validation.generate.contents import Contents
from padcheck.validation.generate.plan import Plan
from padcheck.validation.generate.profile import profile
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.run.triage.table import Example, Verdict

# Each of these costs a worker, a whole timeout or a build, so it is repeated only so often.
COSTLY_KINDS: dict[Kind, int] = {"timeout": 1, "crash": 2, "out_of_bounds": 2, "build_error": 1}


# The data of a larger case is not looked at, since that would take longer than running it.
LARGE_ELEMENTS = 1 << 16


class Trials:
    """The experiments on failures of one `kind`. Cases inside the `earlier` triggers have their
    cause already, and tell nothing of this one."""

    def __init__(
        self,
        plan: Plan,
        kind: Kind,
        run: Callable[[Case], Outcome],
        earlier: Sequence[Trigger] = (),
    ) -> None:
        self._plan, self._kind, self._run, self._earlier = plan, kind, run, earlier
        self.examples: list[Example] = []
        self._seen: set[str] = set()
        self._retried: set[Example] = set()

    def seed(self, case: Case) -> Example:
        self._seen.add(case.id)
        resolved = self._plan.resolve(case)
        self.examples.append(Example(resolved, profile(resolved, LARGE_ELEMENTS), Verdict.FAILS))
        return self.examples[-1]

    def fresh(self, resolved: ResolvedCase | None) -> Example | None:
        """Not run yet. None for a case that was seen before, or that can tell nothing."""
        if resolved is None or resolved.case.after or resolved.case.expect == "reject":
            return None
        if (case_id := resolved.case.id) in self._seen:
            return None
        self._seen.add(case_id)
        found = profile(resolved, LARGE_ELEMENTS)
        is_explained = any(trigger.holds(found) for trigger in self._earlier)
        return None if is_explained else Example(resolved, found)

    def recall(self, cases: Sequence[Case], fails: bool) -> list[Example]:
        """Records cases that were run before, and returns those that are new here."""
        examples = list(filter(None, map(self.fresh, map(self._plan.resolve, cases))))
        for example in examples:
            self._record(example, fails)
        return examples

    def run(self, example: Example) -> bool:
        """False if it neither passes nor fails in the same way."""
        outcome = self._run(example.case)
        if outcome.kind != self._kind and outcome.status != "passed":
            return False
        self._record(example, outcome.kind == self._kind)
        return True

    def _record(self, example: Example, fails: bool) -> None:
        self.examples.append(example)
        if fails:
            example.verdict = Verdict.FAILS
        elif self._kind == "wrong_value" and Contents(example.resolved).may_hide_a_fault():
            example.verdict = Verdict.HIDDEN

    def was_lucky(self, example: Example) -> bool:
        """Whether a pass with equal elements fails on other data. It then counts as hidden."""
        if self._kind != "wrong_value" or example in self._retried:
            return False
        self._retried.add(example)
        case = example.case
        if not Contents(example.resolved).has_equal_elements():
            return False
        others = (case.changed(data="random", seed=case.seed + step) for step in (1, 2))
        if all(self._run(other).kind for other in others):
            example.verdict = Verdict.HIDDEN
        return example.verdict is Verdict.HIDDEN
