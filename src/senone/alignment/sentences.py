"""The sentences of an aligned transcript, with their times and speakers."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

import numpy as np
from sentencex import get_sentence_boundaries

from senone.acoustic.inventory import PAUSE_UNIT
from senone.corpus.speaker_labels import speaker_labels, unread_labels
from senone.corpus.spelling import without_notes
from senone.labels import Alignment, Sentence
from senone.labels.intervals import Span
from senone.runtime.arrays import Bools, Records, Seconds, expand_ranges
from senone.search.word_graph import NO_PLACE

# The segmenter takes all in quotes for one sentence, and fails on white space beyond ASCII.
_HIDDEN = re.compile("[\\s\"“”„«»‹›「」『』()_*]|(?<!\\w)['‘’]|['‘’](?!\\w)")
_STOPS = ".?!…。？！।॥؟۔።։"
_FINISHED = re.compile(rf"[{_STOPS}][\W_]{{0,6}}\Z")
_CLOSING = re.compile(r"[^\w\s「『（“‘《〈¿¡]*+(?:[ \xa0\u202f][»›](?!\w))?")
_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")
_LINE = re.compile(r"\S[^\n]*")
_TITLE = re.compile(r"[#*_=§]*+[^\W_]|#+ ")
_LONGEST_HEADING = 80  # characters
_LEAST_READ: Seconds = 0.2  # a syllable that is said alone lasts longer
_FASTEST = 0.5  # of the time that the reader takes for as many letters elsewhere


def with_sentences(alignment: Alignment, *, lines: bool = False, language: str = "") -> Alignment:
    """Divide the transcript of an alignment into sentences anew.

    Parameters
    ----------
    lines
        Whether each line is a sentence, whatever its punctuation.
    language
        An ISO 639 code, for that language's abbreviations. By default, those of English.

    Examples
    --------
    >>> text = model.align("talk.wav").text.replace(" ", "\\n", 1)
    >>> len(with_sentences(model.align("talk.wav", text), lines=True).sentences)
    2
    """
    text, words = alignment.transcript, alignment.all_words
    spans = [word.span for word in words if word.span]
    labels = unread_labels(alignment)
    label_starts, word_starts = [label.start for label in labels], [span[0] for span in spans]
    sentences: list[Sentence] = []
    time = next((word.start for word in words), alignment.start)
    for start, end in sentence_spans(text, spans, lines=lines, language=language):
        inside = words[bisect_left(word_starts, start) : bisect_left(word_starts, end)]
        turn = bisect_left(label_starts, end) - 1
        first = max(start, labels[turn].end) if turn >= 0 else start
        timed = [word for word in inside if word.end > word.start]
        begin, time = (timed[0].start, timed[-1].end) if timed else (time, time)
        sentences.append(
            Sentence(
                " ".join(text[first:end].split()),
                begin,
                time,
                span=(start, end),
                probability=min((word.probability or 0.0 for word in inside), default=0.0),
                spoken=any(word.spoken for word in inside),
                speaker=labels[turn].name if turn >= 0 else "",
            )
        )
    return replace(alignment, sentences=tuple(sentences))


def sentence_spans(
    text: str, words: Sequence[Span], *, lines: bool = False, language: str = ""
) -> list[Span]:
    """Spans that hold all of `text` but the white space between them, and cut none of `words`."""
    labels, starts = speaker_labels(text), [start for start, _ in words]
    if lines or not any(stop in text for stop in _STOPS):
        cuts = {line.start() for line in _LINE.finditer(text)}
    else:
        cuts = {*_sentence_ends(text, language)}
        for heading in heading_spans(text):
            cuts.difference_update(range(*heading))
            cuts.update(heading)
    # A name opens a sentence, together with any dash before it.
    for start, end, *_ in labels:
        following = starts[n] if (n := bisect_left(starts, end)) < len(starts) else len(text)
        cuts.difference_update(range(start, following + 1))
        cuts.add(start - len(lead := text[max(start - 8, 0) : start]) + len(lead.rstrip("-–>* \t")))
    between = (
        cut for cut in cuts if not (n := bisect_right(starts, cut - 1)) or words[n - 1][1] <= cut
    )
    spans = []
    for start, end in pairwise([0, *sorted(between), len(text)]):
        if rest := text[start:end].lstrip():
            spans.append((end - len(rest), end - len(rest) + len(rest.rstrip())))
    return spans


def _sentence_ends(text: str, language: str) -> Iterator[int]:
    """By sentencex, and at each blank line."""
    yield from (gap.start() for gap in _BLANK_LINE.finditer(text))
    plain = _HIDDEN.sub(" ", without_notes(text)).encode(errors="replace").decode()
    for sentence in get_sentence_boundaries(re.split("[-_]", language.lower())[0] or "en", plain):
        start, stop = sentence["start_index"], sentence["end_index"]
        if length := len(plain[start:stop].rstrip()):
            end = closing.end() if (closing := _CLOSING.match(text, start + length)) else stop
            # `"Who is it?" she asked` goes on.
            is_quoted = end > start + length and plain[stop : stop + 8].lstrip()[:1].islower()
            if not is_quoted:
                yield end


def heading_spans(text: str) -> list[Span]:
    """Short lines between sentences, which end in no stop or are in capitals, and stand apart."""
    if "\n" not in text or not any(stop in text for stop in _STOPS):
        return []
    headings, plain, is_between = [], without_notes(text), True
    for line, following in zip_longest(lines := [*_LINE.finditer(text)], lines[1:]):
        title, after = line[0].rstrip(), following[0] if following else ""
        is_finished = bool(_FINISHED.search(title[-8:]))
        is_capitalised = title == title.upper() != title.lower() and after != after.upper()
        ends_paragraph = not following or text.count("\n", line.end(), following.start()) > 1
        runs_on = after.lstrip("\"'“‘„«(")[:1].islower() or title[-1] in ",;:-–—"
        if is_heading := (
            is_between
            and len(title) <= _LONGEST_HEADING
            and _TITLE.match(plain, line.start()) is not None
            and not (title[0].islower() or (runs_on and not ends_paragraph))
            and (not is_finished or (title[-1] == "." and (is_capitalised or title[:-1].isdigit())))
            and (ends_paragraph or is_capitalised or title[0] == "#" or 2 * len(title) < len(after))
        ):
            headings.append((line.start(), line.start() + len(title)))
        is_between = is_heading or is_finished or ends_paragraph
    return headings


def without_unread_headings(
    states: Records, text: str, words: Sequence[Span], is_speech: Bools, hop: Seconds
) -> Records:
    """A path's `STATE`s, with a pause for each heading that has too little speech to be read.

    A heading of a word or two fits into any breath, where the sound alone cannot rule it out.
    """
    starts, letters = [start for start, _ in words], np.diff(words).ravel()
    runs, rows = expand_ranges(states["start"], states["start"] + states["frames"])
    places = states["place"][runs]
    seconds = hop * np.bincount(places[is_speech[rows] & (places != NO_PLACE)], None, len(words))
    pace = seconds.sum() / max(letters[seconds > 0].sum(), 1)
    is_unread = np.zeros(len(words), bool)
    for heading in heading_spans(text):
        inside = slice(*(bisect_left(starts, edge) for edge in heading))
        needed = max(_LEAST_READ, _FASTEST * pace * letters[inside].sum())
        is_unread[inside] = seconds[inside].sum() < needed
    states, chosen = states.copy(), np.isin(states["place"], np.flatnonzero(is_unread))
    for field, value in (("unit", PAUSE_UNIT), ("place", NO_PLACE), ("probability", 1)):
        states[field][chosen] = value
    return states
