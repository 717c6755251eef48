"""Whisper as it is, and its encoder fine-tuned with CTC, as peers of the recipe `pretrained`.

    python benchmarks/whisper_peers.py plain DEV LANGUAGE [--every N]
    python benchmarks/whisper_peers.py ctc TRAIN DEV CPU_SECONDS [--text FILE]

Both compute on one thread in bfloat16. The fine-tuned encoder gets clips at their own length, and
is decoded both greedily and under a letter 6-gram, whose weights are the best on DEV itself.
"""

import argparse
import time
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transformers
from measure import print_table

import senone
from senone.corpus import Corpus, read_audio, split_words
from senone.features.encoders.checkpoints import DEFAULT_ENCODER
from senone.lm import estimate, read_sentences, write_arpa

RATE, BATCH_SECONDS = 16_000, 14
BODY_RATE, HEAD_RATE, FROZEN, WARM = 1e-4, 2e-3, 0.04, 0.12  # the last two are shares of the time
BEAM, LM_WEIGHTS, BONUSES = 16, (0.3, 0.5, 0.8), (0.0, 1.0, 2.0)


def scored(name, corpus, texts, seconds):
    score = senone.score(corpus, dict(zip((u.id for u in corpus.utterances), texts, strict=True)))
    return name, f"{score.wer:.1f}", f"{score.ler:.1f}", f"{seconds:.0f}"


def plain(options):
    dev = Corpus(senone.read_corpus(options.dev).utterances[:: options.every])
    processor = transformers.WhisperProcessor.from_pretrained(DEFAULT_ENCODER)
    kind = transformers.WhisperForConditionalGeneration
    model, texts = kind.from_pretrained(DEFAULT_ENCODER, dtype=torch.bfloat16), []
    start = time.process_time()
    for first in range(0, len(dev.utterances), 12):
        clips = [read_audio(u, RATE) for u in dev.utterances[first : first + 12]]
        inputs = processor(clips, sampling_rate=RATE, return_tensors="pt").input_features
        most = min(440, 50 * max(map(len, clips)) // RATE)  # Only a loop of repeats needs more.
        tokens = model.generate(inputs.bfloat16(), language=options.language, max_new_tokens=most)
        texts += processor.batch_decode(tokens, skip_special_tokens=True)
    yield scored("Whisper as it is", dev, texts, time.process_time() - start)


class CtcModel(torch.nn.Module):
    def __init__(self, letters):
        super().__init__()
        self.encoder = transformers.WhisperModel.from_pretrained(DEFAULT_ENCODER).encoder
        self.head = torch.nn.Linear(self.encoder.config.d_model, letters)
        self.extractor = transformers.WhisperFeatureExtractor.from_pretrained(DEFAULT_ENCODER)

    def forward(self, clips):
        """(frames, clips, letters)"""
        options = {"sampling_rate": RATE, "padding": "longest", "return_tensors": "pt"}
        spectra, encoder = self.extractor(clips, **options).input_features, self.encoder
        with torch.autocast("cpu", torch.bfloat16):
            with torch.no_grad():
                gelu = torch.nn.functional.gelu
                frames = gelu(encoder.conv2(gelu(encoder.conv1(spectra)))).mT
                frames = frames + encoder.embed_positions.weight[: frames.shape[1]]
            for layer in encoder.layers:
                frames = layer(frames, None)
            return self.head(encoder.layer_norm(frames)).float().log_softmax(-1).transpose(0, 1)


def batches(clips, random):
    """Endless, of clips of like length."""
    lengths = np.array([*map(len, clips)])
    while True:
        order = np.argsort(lengths * random.uniform(0.9, 1.1, len(clips)))
        groups = np.cumsum(lengths[order]) // (BATCH_SECONDS * RATE)
        yield from (order[groups == group] for group in random.permutation(np.unique(groups)))


def fine_tune(model, clips, labels, seconds):
    groups = [{"params": part.parameters()} for part in (model.encoder.layers, model.head)]
    optimiser, start = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True), time.process_time()
    for step, batch in enumerate(batches(clips, np.random.default_rng(0))):
        if (done := (time.process_time() - start) / seconds) >= 1:
            return
        model.encoder.requires_grad_(done > FROZEN)
        cooling, warmth = min(1, 2 * (1 - done)), np.clip((done - FROZEN) / (WARM - FROZEN), 0, 1)
        for group, rate in zip(
            optimiser.param_groups, (BODY_RATE * warmth, HEAD_RATE), strict=True
        ):
            group["lr"] = float(rate * cooling)
        scores, wanted = model([clips[n] for n in batch]), [labels[n] for n in batch]
        sizes = [len(scores)] * len(batch), [*map(len, wanted)]
        loss = torch.nn.functional.ctc_loss(scores, torch.cat(wanted), *sizes, zero_infinity=True)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()
        if step % 100 == 0:
            transformers.logging.get_logger().error(f"{done:.0%}: step {step}, {loss.item():.2f}")


def beam_search(scores, log_prob, weight, bonus):
    """Prefix beam search (Hannun and others, 2014). The blank is letter 0."""
    beams = {(): (0.0, -np.inf)}  # of the paths that end in a blank, and in a letter
    for frame in scores:
        grown = defaultdict(lambda: [-np.inf, -np.inf])
        likely = np.flatnonzero(frame > frame.max() - 7).tolist()
        for (prefix, (blank, spoken)), letter in product(beams.items(), likely):
            either, is_repeat = np.logaddexp(blank, spoken), prefix[-1:] == (letter,)
            moves = [(prefix, 0, either)]
            if letter:
                gain = weight * log_prob(prefix[-5:], letter) + bonus
                moves = [((*prefix, letter), 1, (blank if is_repeat else either) + gain)]
                moves += [(prefix, 1, spoken)] * is_repeat
            for target, end, score in moves:
                grown[target][end] = np.logaddexp(grown[target][end], score + frame[letter])
        beams = dict(sorted(grown.items(), key=lambda item: -max(item[1]))[:BEAM])
    return next(iter(beams))


def letter_lm(sentences, numbers):
    import kenlm

    with TemporaryDirectory() as folder:
        spelled = ([f"l{numbers[x]}" for x in text if x in numbers] for text in sentences)
        write_arpa(estimate(spelled, 6), path := Path(folder, "lm.arpa"))
        model = kenlm.Model(str(path))

    @cache
    def log_prob(history, letter):
        text = " ".join(f"l{n}" for n in (*history, letter))
        return [*model.full_scores(text, bos=len(history) < 5, eos=False)][-1][0] * np.log(10)

    return log_prob


def ctc(options):
    train, dev = senone.read_corpus(options.train), senone.read_corpus(options.dev)
    texts = [" ".join(split_words(u.text)).lower() for u in train.utterances]
    letters = ["", *sorted(set("".join(texts)))]
    numbers = {letter: n for n, letter in enumerate(letters)}
    more = [" ".join(words) for words in read_sentences(options.text)] if options.text else []
    log_prob = letter_lm([*dict.fromkeys(texts), *more], numbers)
    model, clips = CtcModel(len(letters)), [read_audio(u, RATE) for u in train.utterances]
    labels = [torch.tensor([numbers[letter] for letter in text]) for text in texts]
    fine_tune(model, clips, labels, options.seconds)
    with torch.no_grad():
        scores = [model([read_audio(u, RATE)])[:, 0] for u in dev.utterances]

    def row(name, paths):
        texts = ["".join(letters[n] for n in path) for path in paths]
        return scored(name, dev, texts, options.seconds)

    yield row("CTC, greedy", (each.argmax(1).unique_consecutive() for each in scores))
    rows = (
        row(f"CTC, LM {setting}", (beam_search(x.numpy(), log_prob, *setting) for x in scores))
        for setting in product(LM_WEIGHTS, BONUSES)
    )
    yield min(rows, key=lambda row: float(row[1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    (first := commands.add_parser("plain")).set_defaults(rows=plain)
    first.add_argument("dev", type=Path)
    first.add_argument("language")
    first.add_argument("--every", type=int, default=1)
    (second := commands.add_parser("ctc")).set_defaults(rows=ctc)
    for name, kind in ("train", Path), ("dev", Path), ("seconds", float), ("--text", Path):
        second.add_argument(name, type=kind)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print_table(["System", "WER", "Letter errors", "CPU seconds"], options.rows(options))


if __name__ == "__main__":
    main()
