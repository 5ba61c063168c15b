"""Which of an OpenCL target's cases also run in the simulator."""

from padcheck.validation.case.case import Case
from padcheck.validation.case.outcome import Kind, Outcome

# The checker can go on past these kinds of failure. The others end the call.
WAIVABLE_KINDS: tuple[Kind, ...] = (
    *("wrong_value", "unwritten", "stray_write", "input_modified", "out_of_bounds", "race"),
)
_FIRST_SIMULATED, _MIN_SIMULATED, _SIMULATED_ONE_IN = 100, 20, 60
_SMALL, _MAX_PLANNED, _MAX_GIVEN = 1200, 10_000, 50_000
_MISSES_BEFORE_DOUBLING = 10


def simulator_has_judged(outcome: Outcome) -> bool:
    """An error or a hang of a case that the device passed is a limit of the simulator's."""
    return outcome.status == "passed" or outcome.kind in WAIVABLE_KINDS


def fits_simulator(case: Case, most: int = _MAX_GIVEN) -> bool:
    return 0 < sum(step.span for step in (*case.after, case)) <= most


class SimulatorShare:
    """Picks the cases of a plan that also run in the simulator: the first small ones, and then one
    now and then. In a domain that has no small cases, what counts as small grows."""

    def __init__(self, budget: int | None) -> None:
        self._first = _FIRST_SIMULATED
        if budget:
            self._first = min(max(budget // 5, _MIN_SIMULATED), _FIRST_SIMULATED)
        self.taken = self._to_pass_over = self._misses = 0

    def takes(self, case: Case) -> bool:
        if self._to_pass_over:
            self._to_pass_over -= 1
            return False
        most = min(_SMALL << min(self._misses // _MISSES_BEFORE_DOUBLING, 8), _MAX_PLANNED)
        if not fits_simulator(case, most):
            self._misses += 1
            return False
        self.taken, self._misses = self.taken + 1, 0
        self._to_pass_over = _SIMULATED_ONE_IN if self.taken >= self._first else 0
        return True

    def takes_in_place(self, replacement: Case) -> bool:
        return fits_simulator(replacement, _MAX_PLANNED)
