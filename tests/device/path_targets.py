"""padcheck's own operators for kernel_paths.json, without the variants that a case is not about.

A case whose name starts with "words: " runs only that variant. ONLY_VARIANTS narrows all cases.
"""

import os

from padcheck.validation.case.outcome import Skipped
from padcheck.validation.targets.own import OwnTarget, _tensors, own_targets
from padcheck.validation.targets.target import Run


class Narrowed(OwnTarget):
    def runs(self, resolved, runtime, chance):
        operator = self.operator_for(resolved, runtime)
        named, _, _ = (resolved.case.name or "").rpartition(": ")
        if named and not operator.force(named):
            raise Skipped(f"{named} does not take the case")
        allowed = os.environ.get("ONLY_VARIANTS", "").split() or operator.variants
        for variant in [named] if named else operator.variants:
            if variant in allowed and operator.force(variant):
                yield Run(variant, lambda: operator.run_op(_tensors(resolved, runtime)))


for own in own_targets():
    globals()[own.operator.name] = Narrowed(**{**vars(own), "name": own.operator.name})
del own
