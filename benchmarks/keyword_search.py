"""Measure keyword search: its F-measure, and the time for an hour that is indexed already.

    python benchmarks/keyword_search.py CORPUS MODEL [TABLE...]

CORPUS has `dev`, `train` and perhaps an `lm.arpa` to use. MODEL is of any recipe. TABLE is
`accuracy` or `time`. The terms are all words of `dev` that have six letters or more. A hit is right
if its utterance has the term, and as many times.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from measure import SENONE, median_run, print_table, run

import senone
from senone.corpus import audio_info, split_words


def spoken(model, utterances):
    """How often each long word is in each utterance."""
    words = ((model.lexicon.key(w), u.id) for u in utterances for w in split_words(u.text))
    return Counter(pair for pair in words if len(pair[0]) >= 6)


def figures(hits, truth):
    right = (hits & truth).total()
    shares = right / max(hits.total(), 1), right / max(truth.total(), 1)
    f_measure = 2 * right / max(hits.total() + truth.total(), 1)
    return truth.total(), *(f"{100 * share:.0f}" for share in shares), f"{f_measure:.3f}"


def accuracy_rows(corpus, model, lm, work):
    dev, train = (senone.read_corpus(corpus / part).utterances for part in ("dev", "train"))
    truth, seen = spoken(model, dev), {term for term, _ in spoken(model, train)}
    terms, index = {term for term, _ in truth}, model.index(dev, lm=lm, work=work)

    def search(terms, threshold=0.5):
        hits = index.search(sorted(terms), threshold=threshold)
        return Counter((hit.term, hit.utterance.id) for hit in hits)

    yield "All terms", *figures(search(terms), truth)
    for name, part in ("In `train`", terms & seen), ("Not in `train`", terms - seen):
        yield (
            name,
            *figures(search(part), Counter({k: n for k, n in truth.items() if k[0] in part})),
        )
    for threshold in 0.2, 0.8:
        yield f"All, `--threshold {threshold}`", *figures(search(terms, threshold), truth)
    results = model.recogniser(lm).transcribe_corpus(dev)
    grepped = Counter(pair for pair in spoken(model, results).elements() if pair[0] in terms)
    yield "All, in the transcripts", *figures(grepped, truth)
    absent = sorted(seen - terms)[:: max(1, len(seen - terms) // len(terms))]
    yield f"{len(absent)} terms that are not spoken: {search(absent).total()} hits", "", "", "", ""


def time_rows(corpus, model_file, lm, work):
    """The hour is the first of `train`, as a Kaldi directory."""
    hour, seconds = [], 0.0
    for utterance in senone.read_corpus(corpus / "train").utterances:
        if (seconds := seconds + audio_info(utterance).duration) < 3600:
            hour.append(utterance)
    (folder := work / "hour").mkdir()
    (folder / "wav.scp").write_text("".join(f"{u.id} {u.audio.absolute()}\n" for u in hour))
    (folder / "utt2spk").write_text("".join(f"{u.id} {u.speaker}\n" for u in hour))
    model = senone.load(model_file)
    terms = [*dict.fromkeys(term for term, _ in spoken(model, hour))]
    command = [
        *SENONE,
        "search",
        folder,
        "-m",
        model_file,
        "--work",
        work,
        *["--lm", lm] * bool(lm),
    ]
    command += ["--words", file := work / "terms.txt"]
    file.write_text(terms[0], "utf-8")
    yield "The first search", f"{run(*command).seconds:.1f}", ""
    index = model.index(folder, lm=lm, work=work)
    index.search(terms[:1])
    for count in 10, 100, 1000:
        file.write_text("\n".join(terms[:count]), "utf-8")
        start = time.perf_counter()
        index.search(file)
        in_python = time.perf_counter() - start
        yield f"{count} terms", f"{median_run(*command).seconds:.2f}", f"{in_python:.2f}"


def main(corpus, model, *tables):
    corpus = Path(corpus)
    lm = corpus / "lm.arpa" if (corpus / "lm.arpa").exists() else None
    with tempfile.TemporaryDirectory() as work:
        if not tables or "accuracy" in tables:
            header = ["Terms", "Times spoken", "Precision, %", "Recall, %", "F-measure"]
            print_table(header, accuracy_rows(corpus, senone.load(model), lm, work))
        if not tables or "time" in tables:
            header = ["An hour", "The command, s", "`KeywordIndex.search`, s"]
            print_table(header, time_rows(corpus, model, lm, Path(work)))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
