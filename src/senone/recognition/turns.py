"""Transcribing long recordings turn by turn, so that adaptation follows their real speakers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, islice

from senone.corpus import Corpus, Utterance
from senone.recognition.batches import Results, duration_of
from senone.recognition.transcript import Transcript, with_pauses
from senone.runtime.arrays import Seconds
from senone.search.lattice import concatenate
from senone.segmentation import diarise, is_raw


def turn_by_turn(
    corpus: Corpus,
    transcribe: Callable[[Corpus], Results[Transcript]],
    pause_label: str,
    longest: Seconds,
) -> Results[Transcript]:
    """A transcript for each utterance, which of a long and whole recording has its `turns`.

    One that cannot be diarised stays whole: it has no speech, or no sound, or `transcribe` will
    tell what is wrong with it.
    """
    if not (raw := [utterance for utterance in corpus.utterances if is_raw(utterance, longest)]):
        return transcribe(corpus)
    cut = diarise(raw, others=corpus.utterances)[0]
    uncut = [whole for whole in corpus.utterances if whole.id not in cut]
    # Last, so that where ids clash it is the turns that get a number.
    parts = Corpus((*uncut, *chain(*cut.values())), corpus.problems)
    results, turns = transcribe(parts), iter(parts.utterances[len(uncut) :])
    transcripts = {transcript.id: transcript for transcript in results}
    for whole in raw:
        if group := cut.get(whole.id):
            done = [transcripts[u.id] for u in islice(turns, len(group)) if u.id in transcripts]
            transcripts[whole.id] = _joined(whole, done, pause_label)
    ordered = (transcripts[u.id] for u in corpus.utterances if u.id in transcripts)
    return replace(results, utterances=tuple(ordered))


def _joined(whole: Utterance, turns: Sequence[Transcript], pause_label: str) -> Transcript:
    spoken = [word for turn in turns for word in turn.words if word.label != pause_label]
    lattices, end = [turn.lattice for turn in turns if turn.lattice], duration_of(whole)
    return Transcript(
        whole.id,
        tuple(with_pauses(spoken, pause_label, 0.0, end)),
        0.0,
        end,
        whole.recording,
        whole.speaker,
        sum(turn.score or 0.0 for turn in turns),
        lattice=concatenate(lattices) if lattices else None,
        turns=tuple(replace(turn, channel=whole.channel_name) for turn in turns if turn.words),
        channel=whole.channel_name,
    )
