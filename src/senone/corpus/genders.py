"""The genders of speakers, from a file `spk2gender`."""

from dataclasses import replace
from pathlib import Path

from senone.corpus.names import composed
from senone.corpus.utterance import Corpus, Gender
from senone.runtime.files import read_text
from senone.runtime.progress import log

_SPELLINGS: dict[str, Gender] = {"f": "f", "female": "f", "m": "m", "male": "m"}


def gender_of(text: str) -> Gender | None:
    """For `f`, `Male`, Common Voice's `female_feminine` and the like."""
    return _SPELLINGS.get(text.strip().lower().partition("_")[0])


def with_genders(corpus: Corpus, folder: Path) -> Corpus:
    """`corpus` with the genders that the folder lists. Few jobs need them, so faults only warn."""
    path = folder / "spk2gender"
    if not path.is_file():
        return corpus
    genders: dict[str, Gender | None] = {}
    faults = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if fields := composed(line).strip().rsplit(maxsplit=1):
            speaker, gender = fields[0], gender_of(fields[-1])
            if len(fields) < 2 or gender is None:
                faults.append(f"line {number}: expected SPEAKER f or SPEAKER m")
            elif genders.setdefault(speaker, gender) != gender:
                faults.append(f"line {number}: an earlier line gives {speaker} another gender")
                genders[speaker] = None
    if faults:
        more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
        log.warning(f"{path}, {faults[0]}; the speaker's gender stays unknown{more}")
    utterances = (
        replace(u, gender=genders.get(composed(u.speaker), u.gender)) for u in corpus.utterances
    )
    return replace(corpus, utterances=tuple(utterances))
