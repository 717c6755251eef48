"""JSON and CSV, which hold all that an alignment does: words, phones, states, scores and doubts."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from senone.labels.fields import LineError, expecting, finite
from senone.labels.intervals import LEVELS, Alignment, Doubt, DoubtKind, Interval, Sentence
from senone.runtime.arrays import Seconds

_COLUMNS = ("recording", "utterance", "speaker", "tier", "label", "start", "end", "score")
_VERDICT = ("probability", "spoken")
# What a spreadsheet would compute. Apostrophes that are already there get one more.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def format_json(alignments: Sequence[Alignment], duration: Seconds | None = None) -> str:
    """One object, with a line for each utterance."""
    records = (
        {"id": a.id, "recording": a.recording, "speaker": a.speaker, "text": a.text}
        | _timing(a)
        | _verdict(a)
        | ({} if a.log_likelihood is None else {"log_likelihood": round(a.log_likelihood, 2)})
        | ({"transcript": a.transcript} if a.transcript else {})
        | ({"sentences": [*map(_sentence_record, a.sentences)]} if a.sentences else {})
        | {"words": [_record(word, 0) for word in a.all_words]}
        | ({"doubts": [*map(_doubt_record, a.doubts)]} if a.doubts else {})
        for a in alignments
    )
    lines = ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    length = "" if duration is None else f'"duration": {float(duration)}, '
    return f'{{{length}"utterances": [\n{lines}\n]}}\n'


def parse_json(text: str) -> Iterator[tuple[int, Alignment]]:
    """The utterances that `format_json` wrote. JSON gives no line numbers, so those are 0."""
    try:
        for record in json.loads(text)["utterances"]:
            words, doubts = (
                _intervals(record["words"], 0),
                tuple(map(_doubt, record.get("doubts", ()))),
            )
            start, end, score = _read_timing(record)
            recording, speaker = (str(record.get(key, "")) for key in ("recording", "speaker"))
            id = str(record["id"])
            timed = tuple(word for word in words if word.spoken or word.end > word.start)
            unspoken = tuple(word for word in words if not word.spoken and word.end <= word.start)
            alignment = Alignment(id, timed, start, end, recording, speaker, score, doubts)
            alignment = replace(alignment, probability=_probability(record), unspoken=unspoken)
            sentences = tuple(map(_sentence, record.get("sentences", ())))
            transcript = str(record.get("transcript", ""))
            yield 0, replace(alignment, transcript=transcript, sentences=sentences)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"not JSON ({error.msg})") from error
    except (
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise ValueError(
            'not in the form {"utterances": [{"id", "start", "end", "words": '
            '[{"label", "start", "end"}, ...]}, ...]}'
        ) from error


def format_csv(alignments: Sequence[Alignment]) -> str:
    """A row for each utterance, followed by rows for its words, phones, states and doubts."""
    table, is_judged = io.StringIO(), any(a.probability is not None for a in alignments)
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow([*_COLUMNS, *_VERDICT] if is_judged else _COLUMNS)
    for a in alignments:
        names = [as_text(name) for name in (a.recording, a.id, a.speaker)]
        rows: list[tuple[str, str, Alignment | Interval]] = [("utterances", a.text, a)]
        for tier in (*LEVELS, "syllables", "doubts"):
            labels = a.all_words if tier == "words" else getattr(a, tier)
            rows += ((tier, label.label, label) for label in labels)
        for tier, text, span in rows:
            verdict = [str(_verdict(span).get(key, "")).lower() for key in _VERDICT if is_judged]
            writer.writerow([*names, tier, as_text(text), *_timing(span).values(), *verdict])
    return table.getvalue()


def parse_csv(text: str) -> Iterator[tuple[int, Alignment]]:
    """The utterances and words that `format_csv` wrote."""
    utterances: list[tuple[int, Alignment, list[Interval]]] = []
    for number, row in _rows(text):
        with expecting(number, f"the fields {','.join(_COLUMNS)}, with numbers such as 1.25"):
            recording, id, speaker, tier, label = map(_from_text, row[:5])
            start, end, score = (cell.replace(",", ".") for cell in row[5:8])
            word = Interval(label, finite(start), finite(end), finite(score) if score else None)
        if not id or not tier:
            raise LineError(number, "the row needs an utterance and a tier")
        if tier == "utterances" or not utterances or utterances[-1][1].id != id:
            utterance = Alignment(id, (), word.start, word.end, recording, speaker)
            utterances.append((number, utterance, []))
        if tier == "words" and (row[-1].lower() != "false" or word.end > word.start):
            utterances[-1][2].append(word)
    for number, utterance, words in utterances:
        last = max([utterance.end, *(word.end for word in words)])
        yield number, replace(utterance, words=tuple(words), end=last)


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of `_COLUMNS` and `spoken` in each row below the header, with its line number."""
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = (row for row in reader if any(map(str.strip, row)))
    try:
        header = [name.strip().lower() for name in next(rows, [])]
        if not set(header) >= set(_COLUMNS):
            raise LineError(max(reader.line_num, 1), f"expected the header {','.join(_COLUMNS)}")
        for row in rows:
            cells = dict(zip(header, row, strict=False))
            yield reader.line_num, [cells.get(name, "") for name in (*_COLUMNS, "spoken")]
    except csv.Error as error:
        raise LineError(reader.line_num, f"{error}; look for a stray quote") from error


def as_text(cell: str) -> str:
    """A cell of a CSV file that no spreadsheet takes for a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    return cell.strip().removeprefix("'") if _FORMULA.match(cell.strip()) else cell.strip()


def _timing(span: Interval | Alignment) -> dict[str, float | None]:
    known = span.score is not None and abs(span.score) < float("inf")
    score = round(float(span.score or 0), 4) if known else None
    return {"start": round(float(span.start), 6), "end": round(float(span.end), 6), "score": score}


def _verdict(span: Interval | Alignment) -> dict[str, float | bool]:
    """Of an aligned word or utterance."""
    if (probability := getattr(span, "probability", None)) is None:
        return {}
    spoken = {"spoken": span.spoken} if isinstance(span, Interval) else {}
    return {"probability": probability, **spoken}


def _probability(record: dict[str, Any]) -> float | None:
    return None if record.get("probability") is None else finite(record["probability"])


def _read_timing(record: dict[str, Any]) -> tuple[Seconds, Seconds, float | None]:
    start, end, score = finite(record["start"]), finite(record["end"]), record.get("score")
    return start, end, None if score is None else finite(score)


def _record(interval: Interval, level: int) -> dict[str, Any]:
    record: dict[str, Any] = {"label": interval.label, **_timing(interval), **_verdict(interval)}
    if interval.span:
        record["span"] = interval.span
    if interval.reading:
        record["reading"] = interval.reading
    if interval.reading_is_guess:
        record["reading_is_guess"] = True
    if interval.syllables:
        record["syllables"] = [_record(replace(s, parts=()), 1) for s in interval.syllables]
    if interval.parts or not interval.spoken:
        record[LEVELS[level + 1]] = [_record(part, level + 1) for part in interval.parts]
    return record


def _sentence_record(sentence: Sentence) -> dict[str, Any]:
    record = {"text": sentence.label, **_timing(sentence), **_verdict(sentence)}
    del record["score"]
    return record | {"span": sentence.span, "speaker": sentence.speaker}


def _sentence(record: dict[str, Any]) -> Sentence:
    start, end = map(int, record["span"])
    return Sentence(
        str(record["text"]),
        *_read_timing(record),
        span=(start, end),
        probability=_probability(record),
        spoken=record.get("spoken") is not False,
        speaker=str(record.get("speaker", "")),
    )


def _doubt_record(doubt: Doubt) -> dict[str, Any]:
    return _record(doubt, 0) | {"kind": doubt.kind, "words": doubt.words}


def _doubt(record: dict[str, Any]) -> Doubt:
    kind, words = (
        DoubtKind(record.get("kind", DoubtKind.OTHER)),
        tuple(record.get("words", ())),
    )
    return Doubt(str(record["label"]), *_read_timing(record), kind=kind, words=words)


def _intervals(records: Sequence[dict[str, Any]], level: int) -> tuple[Interval, ...]:
    below = LEVELS[level + 1] if level + 1 < len(LEVELS) else ""
    return tuple(
        Interval(
            str(r["label"]),
            *_read_timing(r),
            _intervals(r.get(below, ()), level + 1),
            span=tuple(r["span"]) if "span" in r else None,
            is_phone=level == 1,
            probability=_probability(r),
            spoken=r.get("spoken") is not False,
            reading=str(r.get("reading", "")),
            syllables=_intervals(r.get("syllables", ()), len(LEVELS)),
            reading_is_guess=r.get("reading_is_guess") is True,
        )
        for r in records
    )
