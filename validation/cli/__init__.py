"""Use padcheck: the commands, `padcheck.check` and the pytest plugin."""
