"""The peer in any_language.py: CTC forced alignment of romanised text with wav2vec 2.0.

It needs `pip install transformers`, and downloads facebook/wav2vec2-base-960h (English, 95M
parameters). A word lasts from the first frame of its first letter to the last of its last.
"""

import re
from functools import cache

import numpy as np
import torch
from anyascii import anyascii
from transformers import AutoProcessor, Wav2Vec2ForCTC

from senone import Alignment, Interval
from senone.corpus import read_audio, split_words

NAME, RATE, HOP = "facebook/wav2vec2-base-960h", 16_000, 0.02


@cache
def network():
    return AutoProcessor.from_pretrained(NAME), Wav2Vec2ForCTC.from_pretrained(NAME).eval()


def viterbi(log_probs, tokens, blank):
    """The state of each frame. State 2n + 1 is token n, and the even ones are blanks."""
    labels = np.insert(tokens, range(len(tokens) + 1), blank)
    no_skip = np.where((labels != blank) & (labels != np.roll(labels, 2)), 0, -np.inf)
    scores, steps = np.where(np.arange(len(labels)) < 2, log_probs[0, labels], -np.inf), []
    for frame in log_probs[1:]:
        before = np.r_[-np.inf, -np.inf, scores]
        options = np.stack([scores, before[1:-1], before[:-2] + no_skip])
        steps.append(options.argmax(0))
        scores = options.max(0) + frame[labels]
    path = [len(labels) - 2 + scores[-2:].argmax()]
    for step in reversed(steps):
        path.append(path[-1] - step[path[-1]])
    return np.array(path[::-1])


def align(utterance):
    processor, model = network()
    samples, numbers = read_audio(utterance, RATE), processor.tokenizer.get_vocab()
    with torch.inference_mode():
        inputs = processor(samples, sampling_rate=RATE, return_tensors="pt").input_values
        log_probs = model(inputs).logits[0].log_softmax(-1).numpy()
    words = [(w, re.sub("[^A-Z]", "", anyascii(w).upper())) for w in split_words(utterance.text)]
    words = [(word, letters) for word, letters in words if letters]
    tokens = [numbers[letter] for letter in "|".join(letters for _, letters in words)]
    path = viterbi(log_probs, tokens, processor.tokenizer.pad_token_id)
    intervals, first = [], 0
    for word, letters in words:
        span = np.searchsorted(path, [2 * first + 1, 2 * (first + len(letters))])
        intervals.append(Interval(word, *(HOP * span).tolist()))
        first += len(letters) + 1
    return Alignment(utterance.id, tuple(intervals), 0, len(samples) / RATE)


def closed_up(alignment, longest=0.3):
    """CTC's letters are spikes, so words share the short gaps between them."""
    times = np.array([(word.start, word.end) for word in alignment.words])
    is_short = times[1:, 0] - times[:-1, 1] < longest
    middles = (times[1:, 0] + times[:-1, 1])[is_short] / 2
    times[1:, 0][is_short] = times[:-1, 1][is_short] = middles
    words = (Interval(w.label, *span) for w, span in zip(alignment.words, times, strict=True))
    return Alignment(alignment.id, tuple(words), alignment.start, alignment.end)
