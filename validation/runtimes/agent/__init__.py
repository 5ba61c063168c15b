"""The agent runtime: a program that runs kernels elsewhere, and speaks on its standard streams."""

from pathlib import Path
from typing import NamedTuple

HEADER = Path(__file__).with_name("padcheck_agent.h")
OPENCL_HEADER = HEADER.with_name("padcheck_opencl.h")


class Command(NamedTuple):
    """What starts an agent, and in which folder."""

    words: tuple[str, ...]
    folder: str

    def __str__(self) -> str:
        """The program alone, since the other words may hold a password."""
        return Path(self.words[0]).name
