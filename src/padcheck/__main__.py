"""The `padcheck` command, also as `python -m padcheck`."""

import sys


def main() -> None:
    try:
        # Imported here, so that Ctrl-C during the slow imports gives no traceback either.
        from padcheck.validation.cli.main import main as run

        run()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
