"""The files that an aligned corpus is written to: one for each recording and format."""

import csv
import errno
import io
import os
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from senone.alignment.aligner import doubtful
from senone.alignment.clip_folders import MANIFESTS, ClipFolders
from senone.alignment.clips import LENGTHS
from senone.alignment.retiming import retimed
from senone.alignment.sentences import with_sentences
from senone.corpus import Corpus, Utterance, recording_duration
from senone.corpus.annotating import write_annotations
from senone.corpus.reading import declare_corpus
from senone.corpus.tiers import has_annotations
from senone.labels import RECORDING_EXTENSIONS, Alignment, write_recording
from senone.labels.mlf import format_aligned
from senone.labels.records import as_text
from senone.labels.subtitles import Subtitles, subtitle_format
from senone.labels.timeline import is_eaf
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike, check_output, explained, write_text
from senone.runtime.guard import guarding_inputs, peeking

_EXTENSIONS = RECORDING_EXTENSIONS | {"ass": ".ass", "eaf": ".eaf"}
_DOUBT_COLUMNS = ["file", "utterance", "probability", "start", "end", "doubt"]
_LONGEST_CELL = 32_000  # characters; Excel holds 32,767


class AlignmentFolder:
    """Writes the alignments of a corpus as `senone align` does.

    Making one checks every file, so that nothing is refused after the work is done. The
    table `doubts` lists what to check by ear, and keeps its rows about other recordings.

    Parameters
    ----------
    formats
        Of `labels.RECORDING_EXTENSIONS`, "eaf", or "mlf" for one file `aligned.mlf`; "ass" for
        subtitles that came so; "clips" or "ljspeech" for a folder of clips. Subtitles that were
        the transcript keep their cues.
    hop
        The frame step of the format "durations".
    lines
        Whether each line of a transcript is a sentence.
    clip_lengths
        The least and the greatest, in seconds.
    overwrite
        Whether earlier results are replaced. Inputs and annotated TextGrids never are.
    left_overs
        The real paths of files that need no `overwrite`, as a run that was cut short wrote them.

    Examples
    --------
    >>> corpus = senone.read_corpus("new")
    >>> folder = AlignmentFolder(corpus, "times", ["textgrid", "ctm"])
    >>> folder.write(model.align_corpus(corpus))
    []
    """

    @guarding_inputs()
    def __init__(
        self,
        corpus: Corpus,
        path: PathLike,
        formats: Sequence[str] = ("textgrid",),
        *,
        hop: Seconds | None = None,
        lines: bool = False,
        clip_lengths: tuple[Seconds, Seconds] = LENGTHS,
        overwrite: bool = False,
        left_overs: Container[Path] = (),
    ) -> None:
        if unknown := set(formats) - {*_EXTENSIONS, *MANIFESTS, "mlf"}:
            known = ", ".join([*_EXTENSIONS, *MANIFESTS])
            raise SenoneError(f"no format is called {min(unknown)}; choose from {known} and mlf")
        self._utterances, self._hop = {u.id: u for u in corpus.utterances}, hop
        self._mlf = Path(path, "aligned.mlf") if "mlf" in formats else None
        recordings = {utterance.name: utterance for utterance in corpus.utterances}
        self._sizes = Counter(utterance.name for utterance in corpus.utterances)
        self._ahead: dict[str, list[Problem]] = {}
        extensions = {kind: _EXTENSIONS[kind] for kind in formats if kind in _EXTENSIONS}
        for name, utterance in recordings.items() if "ass" in formats else ():
            if subtitle_format(utterance.transcript) != "ass":
                raise SenoneError(f"{name} has no ASS subtitles to retime; choose srt or vtt")
        self._files = {
            name: {kind: Path(path, name + extension) for kind, extension in extensions.items()}
            for name in recordings
        }
        declare_corpus(corpus)
        files = [file for by_format in self._files.values() for file in by_format.values()]

        def check(file: Path) -> None:
            is_ours = bool(left_overs) and Path(os.path.realpath(file)) in left_overs
            check_output(file, overwrite=overwrite or is_ours)

        checked = set()
        for file in filter(None, (*files, self._mlf)):
            if os.path.lexists(file) or file.parent not in checked:
                check(file)
                checked.add(file.parent)
        self._lines, self._clips = lines, None
        if kinds := [kind for kind in MANIFESTS if kind in formats]:
            self._clips = ClipFolders(recordings, Path(path), kinds, clip_lengths, check)
        self.doubts = Path(path, "doubts.tsv")
        if os.path.lexists(self.doubts):
            check_output(self.doubts, overwrite=overwrite or self._listed() is not None)
        for kind in {"textgrid", "eaf"} & {*formats}:
            for name, utterance in recordings.items():
                _spare_annotations(self._files[name][kind], utterance)

    def __contains__(self, path: PathLike) -> bool:
        """Whether this is one of the files that it writes."""
        files = (file for by_format in self._files.values() for file in by_format.values())
        real = Path(os.path.realpath(path))
        alike = (f for f in (*files, self._mlf, self.doubts) if f and f.name == real.name)
        return any(Path(os.path.realpath(file)) == real for file in alike)

    def write_ahead(self, alignments: Iterable[Alignment]) -> None:
        """Write the files of recordings that are complete among these; `write` does the rest."""
        for name, segments in self._by_recording(self._divided(alignments)).items():
            if len(segments) == self._sizes[name]:
                self._ahead[name] = [*self._write_recording(name, segments)]

    def write(self, alignments: Iterable[Alignment]) -> list[Problem]:
        """Write the files, and list the recordings that could not be written."""
        alignments, problems = self._divided(alignments), list[Problem]()
        by_recording = self._by_recording(alignments)
        for name, segments in by_recording.items():
            is_done = name in self._ahead
            problems += self._ahead.pop(name) if is_done else self._write_recording(name, segments)
        if self._clips:
            aligned = ([(self._utterances[a.id], a) for a in own] for own in by_recording.values())
            problems += self._clips.write(dict(zip(by_recording, aligned, strict=True)))
        if self._mlf:
            write_text(self._mlf, format_aligned(alignments))
        self._write_doubts(alignments)
        return problems

    def _divided(self, alignments: Iterable[Alignment]) -> list[Alignment]:
        return [with_sentences(a, lines=True) if self._lines else a for a in alignments]

    def _by_recording(self, alignments: Iterable[Alignment]) -> dict[str, list[Alignment]]:
        by_recording = defaultdict(list)
        for alignment in alignments:
            by_recording[self._utterances[alignment.id].name].append(alignment)
        return by_recording

    def _write_recording(self, name: str, segments: list[Alignment]) -> Iterator[Problem]:
        first = self._utterances[segments[0].id]
        is_whole, grid = first.start == 0 and first.end is None, first.transcript
        subtitles, grid = (grid, None) if subtitle_format(grid) else (None, grid)
        for kind, path in self._files[name].items():
            try:
                if subtitles and kind in ("srt", "vtt", "ass"):
                    cues = Subtitles.read(subtitles)
                    write_text(path, cues.format_with(retimed(cues, segments[0]), kind))
                    continue
                if kind == "eaf" or (kind == "textgrid" and is_eaf(grid)):
                    own = Corpus(tuple(self._utterances[a.id] for a in segments))
                    write_annotations(path, segments, own, words=True)
                    continue
                length = segments[0].end if is_whole else recording_duration(first)
                write_recording(
                    path,
                    segments,
                    length,
                    kind,
                    hop=self._hop,
                    source=grid,
                    by_speaker=bool(grid),
                )
            except SenoneError as error:
                if getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                    raise  # The work folder stays, for when there is room.
                yield Problem(name, str(error))

    def _write_doubts(self, alignments: Sequence[Alignment]) -> None:
        names = {a.id: as_text(self._utterances[a.id].name) for a in alignments}
        replaced = set(names.values())
        rows = [
            [names[a.id], as_text(a.id), f"{a.probability}", f"{start:.2f}", f"{end:.2f}", doubt]
            for a in doubtful(alignments)
            for start, end, doubt in [(d.start, d.end, d.label[:_LONGEST_CELL]) for d in a.doubts]
            or [(a.start, a.end, "as a whole")]
        ]
        rows += (row for row in self._listed() or () if row and row[0] not in replaced)
        if rows or self.doubts.exists():
            table = io.StringIO()
            csv.writer(table, "excel-tab", lineterminator="\n").writerows([_DOUBT_COLUMNS, *rows])
            write_text(self.doubts, table.getvalue())

    def _listed(self) -> list[list[str]] | None:
        """The rows of an earlier table of doubts, if there is one."""
        if not self.doubts.is_file():
            return None
        with peeking(), explained("read", self.doubts):
            text = self.doubts.read_text("utf-8-sig", "replace")
        try:
            rows = [*csv.reader(io.StringIO(text), "excel-tab")]
        except csv.Error:
            return None
        return rows[1:] if rows[:1] == [_DOUBT_COLUMNS] else None


def _spare_annotations(path: Path, utterance: Utterance) -> None:
    """Refuse to replace a file of tiers that holds more than an earlier result."""
    grid = None if subtitle_format(utterance.transcript) else utterance.transcript
    try:
        is_annotated = path.is_file() and has_annotations(path, grid)
    except SenoneError:  # One that we cannot read is the user's if it lies with the corpus.
        audio = utterance.audio
        is_annotated = isinstance(audio, Path) and path.parent.samefile(audio.parent)
    if is_annotated:
        raise SenoneError(f"{path} has tiers of your own; write the results to another folder")
