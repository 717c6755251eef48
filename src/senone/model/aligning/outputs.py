"""The files that an aligned corpus is written to: one for each recording and format."""

import errno
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from senone.corpus import Corpus, recording_duration
from senone.corpus.tiers import has_own_tiers
from senone.labels import RECORDING_EXTENSIONS, Alignment, write_recording
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem, SenoneError


class Outputs:
    """Making one checks every file, so that nothing is refused after the work is done."""

    def __init__(
        self, corpus: Corpus, folder: Path, formats: Sequence[str], check: Callable[[Path], None]
    ) -> None:
        """`check` refuses a file that cannot or must not be written."""
        self._utterances = {each.id: each for each in corpus.utterances}
        self._paths = {
            each.name: {kind: folder / (each.name + RECORDING_EXTENSIONS[kind]) for kind in formats}
            for each in corpus.utterances
        }
        transcripts = {each.transcript.resolve() for each in corpus.utterances if each.transcript}
        checked = set()
        for path in (path for own in self._paths.values() for path in own.values()):
            if (exists := path.exists()) and transcripts and path.resolve() in transcripts:
                raise SenoneError(f"{path} is a transcript; write the results to another folder")
            if exists or path.parent not in checked:
                check(path)
                checked.add(path.parent)
        if "textgrid" in formats:
            self._spare_annotations()

    def write(self, alignments: Iterable[Alignment], hop: Seconds | None = None) -> list[Problem]:
        """Say which recordings could not be written. `hop` is the frame step of durations."""
        by_recording: dict[str, list[Alignment]] = defaultdict(list)
        for alignment in alignments:
            by_recording[self._utterances[alignment.id].name].append(alignment)
        problems = []
        for name, own in by_recording.items():
            first = self._utterances[own[0].id]
            is_whole, grid = first.start == 0 and first.end is None, first.transcript
            for kind, path in self._paths[name].items():
                try:
                    duration = own[0].end if is_whole else recording_duration(first)
                    write_recording(
                        path, own, duration, kind, hop=hop, source=grid, by_speaker=bool(grid)
                    )
                except SenoneError as error:
                    if getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                        raise  # The work folder stays, for when there is room.
                    problems.append(Problem(name, str(error)))
        return problems

    def _spare_annotations(self) -> None:
        """Earlier results may be replaced, but not the user's own TextGrid beside a recording."""
        for each in self._utterances.values():
            path, audio = self._paths[each.name]["textgrid"], each.audio
            if each.transcript or not (isinstance(audio, Path) and path.is_file()):
                continue
            if path.parent.samefile(audio.parent) and has_own_tiers(path):
                raise SenoneError(
                    f"{path} has tiers of your own; write the results to another folder"
                )
