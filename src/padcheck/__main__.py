"""The `padcheck` command, also as `python -m padcheck`."""

import sys

from padcheck.validation.errors import Exit, unfit_system


def main() -> None:
    if reason := unfit_system():
        print(f"padcheck: {reason}", file=sys.stderr)
        sys.exit(Exit.INCOMPLETE)
    try:
        # Imported here, so that Ctrl-C during the slow imports gives no traceback either.
        from padcheck.validation.cli.main import main as run

        run()
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)


if __name__ == "__main__":
    main()
