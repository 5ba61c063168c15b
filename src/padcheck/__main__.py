"""The `padcheck` command, also as `python -m padcheck`."""

import gc
import sys

from padcheck.validation.case.errors import Exit, unfit_system

# Making cases allocates many short-lived objects, and hardly any cycle.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def main() -> None:
    if reason := unfit_system():
        print(f"padcheck: {reason}", file=sys.stderr)
        sys.exit(Exit.INCOMPLETE)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        # Imported here, so that Ctrl-C during the slow imports gives no traceback either.
        from padcheck.validation.cli.main import main as run

        gc.freeze()  # or each full collection, and the exit, walks all the modules
        run()
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)


if __name__ == "__main__":
    main()
