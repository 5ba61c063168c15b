"""Files get passed on, so they hold no absolute path, and a qualification's hold no source."""

import copy
import os
import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from padcheck.validation.case.errors import SOURCE_MARK
from padcheck.validation.report.results import Results, Subject
from padcheck.validation.targets.provenance.ledger import FileRecord

_FOLDERS = re.compile(r"""(?:(?<![\w./<)\]])|(?<=-[IL]))/(?:[^\s/:'"()<>]+/)+""")


def encodable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


class Redactor:
    """A path inside the working folder becomes relative. Of any other, the file's name stays."""

    def __init__(self, files: Sequence[FileRecord], keeps_source: bool) -> None:
        # Known folders go first, since the pattern cannot tell where a name with a space ends.
        folders = {os.path.dirname(file.path) for file in files} | {os.path.expanduser("~")}
        known = [os.getcwd(), *sorted(folders, key=len, reverse=True)]
        self._known = [folder + "/" for folder in known if os.path.isabs(folder) and folder != "/"]
        self._keeps_source = keeps_source

    def text(self, text: str) -> str:
        for number, folder in enumerate(self._known):
            for spelling in folder, folder.encode(errors="replace").decode():
                text = text.replace(spelling, "/_/" if number else "")
        lines = _FOLDERS.sub("", text).split("\n")
        kept = [line for line in lines if self._keeps_source or not line.startswith(SOURCE_MARK)]
        return encodable("\n".join(kept))

    def _subject(self, subject: Subject) -> Subject:
        skips = [replace(skip, reason=self.text(skip.reason)) for skip in subject.skips]
        simulator = subject.simulator
        simulator = simulator and replace(simulator, reason=self.text(simulator.reason))
        refusals: Counter[str] = Counter()
        for reason, count in subject.refusals.items():
            refusals[self.text(reason)] += count
        return replace(subject, skips=skips, simulator=simulator, refusals=dict(refusals))

    def results(self, results: Results) -> Results:
        shared = copy.copy(results)
        shared.reasons = list(map(self.text, results.reasons))
        shared.unfinished = list(map(self.text, results.unfinished))
        shared.builds, shared.repeat = (
            list(map(self.text, results.builds)),
            encodable(results.repeat),
        )
        shared.subjects = list(map(self._subject, results.subjects))
        shared.driver_output = list(map(self.text, results.driver_output))
        shared.files = [
            FileRecord(encodable(file.relative_to(".").path), encodable(file.name), file.sha256)
            for file in results.files
        ]
        shared.failures = [
            replace(
                x, message=self.text(x.message), log=self.text(x.log), replay=encodable(x.replay)
            )
            for x in results.failures
        ]
        if not self._keeps_source:  # compilers and Python's warnings quote the line
            shared.driver_output = [text.partition("\n")[0] for text in shared.driver_output]
        return shared


def redacted(results: Results) -> Results:
    return Redactor(results.files, keeps_source=results.command != "qualify").results(results)
