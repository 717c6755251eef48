"""A small made-up copy of TIMIT, from synthetic speech whose phone times are known."""

from pathlib import Path

import soundfile
from spoken import RATE, new_sentences

from senone.corpus.timit import PHONES
from senone.demo import TEST_VOICES, TRAIN_VOICES, speak

# The synthesiser's phones get TIMIT's labels in the order in which they are first met.
LABELS = sorted(PHONES - {"sil", "cl", "vcl", "h#", "pau", "epi", "q"})
SPEAKERS = (
    *("TRAIN/DR1/FCJF0", "TRAIN/DR1/MCPM0", "TRAIN/DR2/MARC0", "TRAIN/DR3/FALK0"),
    *("TEST/DR1/MDAB0", "TEST/DR1/FAKS0", "TEST/DR2/MABW0"),  # core, development, neither
)


def write_timit(root, case=str.upper, sentences=12):
    texts, names = iter(new_sentences(sentences * len(SPEAKERS))), {}
    voices = [*list(TRAIN_VOICES.values())[:4], *[TEST_VOICES["ken"]] * 3]
    for speaker, voice in zip(SPEAKERS, voices, strict=True):
        for n in range(sentences if "TRAIN" in speaker else 3):
            text = next(texts)
            speech = speak(text, voice, rate=RATE)
            stem = Path(root, case(f"{speaker}/{'SX' if n else 'SA'}{n + 1}"))
            stem.parent.mkdir(parents=True, exist_ok=True)
            audio = stem.with_suffix(case(".wav"))
            soundfile.write(audio, speech.samples, RATE, "PCM_16", format="NIST")
            phones, end, length = [], 0, len(speech.samples)
            for phone in (phone for word in speech.words for phone in word.phones):
                if samples(phone.start) > end:
                    phones.append((end, samples(phone.start), "pau" if end else "h#"))
                label = names.setdefault(phone.label, LABELS[len(names) % len(LABELS)])
                phones.append((samples(phone.start), end := samples(phone.end), label))
            words = [(samples(w.start), samples(w.end), w.label) for w in speech.words]
            files = {
                ".phn": [*phones, (end, length, "h#")],
                ".wrd": words,
                ".txt": [(0, length, f"The prompt was {text}.")],
            }
            for suffix, rows in files.items():
                lines = "".join(f"{start} {stop} {label}\n" for start, stop, label in rows)
                stem.with_suffix(case(suffix)).write_text(lines)
    (documents := Path(root, case("doc"))).mkdir()
    (documents / case("prompts.txt")).write_text("; not a transcript\n")
    return Path(root)


def samples(seconds):
    return round(seconds * RATE)
