"""Recognisers of many kinds, each with training speech that it has not seen."""

import lzma
from dataclasses import replace
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np
from spoiling import RATE, Condition, noise

import senone
from senone.corpus import Corpus, read_audio, split_words, utterance_from_samples
from senone.lm import Grammar, estimate
from senone.lm.pieces import UNITS, in_pieces

SECONDS = 600  # of each trial


class Setup(NamedTuple):
    name: str
    model: senone.Model
    lms: dict
    held_out: list


def split(corpus, is_held_out):
    """Training and held-out utterances. No sentence is in both."""
    utterances = senone.read_corpus(corpus).utterances
    speakers = {name: n for n, name in enumerate(sorted({u.speaker for u in utterances}))}
    texts = {text: n for n, text in enumerate(sorted({u.text for u in utterances}))}
    held_out = [u for u in utterances if is_held_out(speakers[u.speaker], texts[u.text])]
    banned = {u.text for u in held_out}
    return [u for u in utterances if u.text not in banned], held_out


def lms_of(utterances):
    sentences = [split_words(text) for text in sorted({u.text for u in utterances})]
    morphs, letters = (in_pieces(sentences, UNITS[name]) for name in ("morph", "letter"))
    return {
        "words": estimate(sentences),
        "morphs": estimate(morphs.sentences, 4, morphs.vocabulary),
        "letters": estimate(letters.sentences, 6, letters.vocabulary),
    }


def setups(data, text):
    """`text` is the large English one, which holds the transcripts of libri."""
    lexicon = data / "libri" / "lexicon.txt"
    train, held_out = split(data / "libri/train", lambda speaker, _: speaker % 3 == 0)
    banned = {u.text for u in held_out}
    with lzma.open(text, "rt") as lines:
        large = estimate([line.split() for line in lines if line.strip() not in banned])
    model = senone.train(train, lexicon=lexicon)
    yield Setup("libri", model, {"large": large, "morphs": lms_of(train)["morphs"]}, held_out)
    model = senone.train(train[::3], lexicon=lexicon, recipe="fast")
    yield Setup("libri, fast", model, {"large": large}, held_out)
    train, held_out = split(data / "libri/train", lambda speaker, text: text % 5 == 0)
    yield Setup("libri, letters", senone.train(train[::2]), lms_of(train), held_out)
    train, held_out = split(data / "malayalam/train", lambda _, text: text % 5 == 0)
    yield Setup("malayalam", senone.train(train), lms_of(train), held_out)
    train, held_out = split(data / "learners/train", lambda speaker, _: speaker % 4 == 0)
    lms = {"words": lms_of(train)["words"], "large": large}
    yield Setup("learners", senone.train(train, lexicon=lexicon), lms, held_out)
    train, held_out = split(data / "an4/train", lambda speaker, _: speaker % 4 == 0)
    model = senone.train(train, lexicon=data / "an4" / "lexicon.txt")
    yield Setup("an4", model, {"flat": data / "an4" / "lm.arpa"}, held_out)


def sample(utterances, random, *, spoiled, seconds=SECONDS):
    """Utterances in memory. If `spoiled`, each speaker has a room, a line and a background."""
    chosen, sounds = [], []
    for n in random.permutation(len(utterances)):
        if sum(map(len, sounds)) < seconds * RATE:
            chosen.append(utterances[n])
            sounds.append(read_audio(utterances[n], RATE))
    if spoiled:
        stream = np.concatenate([sound / sound.std() for sound in sounds])
        babble = stream[: len(stream) // 6 * 6].reshape(6, -1).sum(0)
        conditions = {
            speaker: Condition.drawn(random, noise(random), babble, speeds=(1, 1))
            for speaker in sorted({u.speaker for u in chosen})
        }
        pairs = zip(chosen, sounds, strict=True)
        sounds = [conditions[u.speaker].apply(sound, random) for u, sound in pairs]
    return Corpus(
        tuple(
            replace(utterance_from_samples(sound, RATE, u.text, u.id), speaker=u.speaker)
            for u, sound in zip(chosen, sounds, strict=True)
        )
    )


def phrases(model, utterances, random):
    """Long utterances cut into what lies between pauses, and into runs of up to three words."""
    by_id, cut = {u.id: u for u in utterances}, []
    for alignment in model.align_corpus(utterances):
        whole, words = by_id[alignment.id], alignment.words
        if alignment.end < 6:
            cut.append(whole)
            continue
        gaps = [after.start - word.end for word, after in pairwise(words)]
        stops = [0, *(n + 1 for n, gap in enumerate(gaps) if gap > 0.2), len(words)]
        first = random.integers(len(words) - 3) if len(words) > 3 else 0
        runs = [(words[a:b], 0.1) for a, b in pairwise(stops)]
        for run, margin in [*runs, (words[first : first + random.integers(1, 4)], 0.02)]:
            start, end = max(run[0].start - margin, 0), min(run[-1].end + margin, alignment.end)
            text = " ".join(word.label for word in run)
            if end - start > 0.35:
                cut.append(
                    replace(whole, id=f"{whole.id}-{len(cut)}", text=text, start=start, end=end)
                )
    return cut


def grammar_tasks(utterances, random):
    """Grammars of 3 to 30 short sentences; each with those, and as much other speech."""
    words = {u.id: " ".join(split_words(u.text)) for u in utterances}
    short = sorted({text for text in words.values() if text.count(" ") < 6})
    short = random.permutation(short).tolist()
    for n, size in enumerate(cycle([3, 10, 3, 30, 5])):
        commands, short = short[:size], short[size:]
        if len(commands) < 3:
            return
        choices = " | ".join(f'"{command}"' for command in commands)
        grammar = Grammar.from_jsgf(f"public <s> = ({choices}){'+' * (n % 2)};")
        is_inside = np.array([grammar.allows(words[u.id].split()) for u in utterances])
        inside = random.permutation(np.flatnonzero(is_inside))[: 2 * size]
        outside = random.permutation(np.flatnonzero(~is_inside))[: len(inside)]
        task = [utterances[n] for n in (*inside, *outside)]
        yield grammar, [replace(u, speaker=u.id) for u in task] if n % 3 else task
