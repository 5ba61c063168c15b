"""The `padcheck` command."""
