import json
import random
import re
import shutil
import subprocess
import sys
from itertools import product

import kaldialign
import pytest

from senone.evaluation import paired_test, score
from senone.labels import Alignment, Interval, read_alignments, write_alignments
from senone.runtime.errors import SenoneError

IGNORED = "IGNORE_TIME_SEGMENT_IN_SCORING"
needs_sclite = pytest.mark.skipif(not shutil.which("sctk"), reason="needs sctk")


def counts(result):
    edits = {id: [pair.edit for pair in pairs] for id, pairs in result.pairs.items()}
    return {id.lower(): tuple(map(made.count, "CSDI")) for id, made in edits.items()}


def run_sclite(reference, hypothesis, report):
    kinds = [
        p.suffix[1:] if p.suffix in (".stm", ".ctm") else "trn" for p in (reference, hypothesis)
    ]
    sides = ["-r", reference, kinds[0], "-h", hypothesis, kinds[1]]
    options = ["-i", "wsj"] * (kinds[0] == "trn") + ["-D", "-e", "utf-8", "-o", report, "stdout"]
    done = subprocess.run(["sctk", "sclite", *sides, *options], capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def sclite(reference, hypothesis):
    pattern = r"id: \((\S+)\).*?Scores: \(#C #S #D #I\) ([\d ]+)"
    found = re.findall(pattern, run_sclite(reference, hypothesis, "pra"), re.DOTALL)
    return {id: tuple(map(int, numbers.split())) for id, numbers in found}


def random_text(rng, most, braces=0.2, optional=0.15):
    def item():
        if rng.random() < braces:
            choices = (random_text(rng, 2, braces / 2, optional) for _ in range(rng.randint(2, 3)))
            return "{ " + " / ".join(each or "@" for each in choices) + " }"
        return ("({})" if rng.random() < optional else "{}").format(rng.choice("abcd"))

    return " ".join(item() for _ in range(rng.randint(0, most)))


def written(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


@needs_sclite
@pytest.mark.parametrize("rates", [(0, 0, 0, 0), (0.2, 0, 0, 0), (0, 0.3, 0, 0.1), (0.2, 0.2) * 2])
def test_sclites_counts_on_random_ties(tmp_path, rates):
    rng = random.Random(0)
    paths = [
        written(tmp_path / name, (f"{random_text(rng, 12, *own)} (s_{i})" for i in range(1000)))
        for name, own in (("r.trn", rates[:2]), ("h.trn", rates[2:]))
    ]
    assert counts(score(*paths)) == sclite(*paths)


@needs_sclite
@pytest.mark.parametrize("name", ["csrnab.{}", "tests.{}", "tests.{}.utf8-2bytes"])
def test_sclites_counts_on_its_own_files(shared, name, tmp_path):
    paths = [shared / "formats/sclite" / name.format(side) for side in ("ref", "hyp")]
    result = score(*paths)
    # sclite folds the case of ASCII letters alone.
    folded = [written(tmp_path / path.name, [path.read_text("utf-8").lower()]) for path in paths]
    assert counts(result) == sclite(*folded) and not result.problems


@needs_sclite
@pytest.mark.parametrize("optional", [0, 0.2])
def test_sclites_counts_for_segments_and_timed_words(tmp_path, optional):
    rng = random.Random(0)
    segments, words = [';; LABEL "M" "Men" ""', ';; LABEL "F" "Women" ""'], []
    for track in product([f"talk{n:02}" for n in range(40)], "AB"):
        for start in sorted(rng.sample(range(100), 5)):
            text = rng.choice([random_text(rng, 5, optional=optional)] * 4 + [IGNORED])
            who, times = rng.choice("MF"), f"{start / 10} {(start + rng.randint(1, 25)) / 10}"
            segments.append(f"{' '.join(track)} {who} {times} <{who}> {text}")
        for start in sorted(rng.sample(range(130), 20)):
            text = rng.choice([*"abcd" * 3, "(a)", "{ a / b }", "{ @ / c }", "{ d / a b }"])
            span = start / 10, (start + rng.randint(1, 6)) / 10
            word = Interval(text, *span, rng.randint(1, 9) / 10)
            words.append(Alignment("u", (word,), *span, track[0], channel=track[1]))
    write_alignments(tmp_path / "h.ctm", words)
    paths = written(tmp_path / "r.stm", segments), tmp_path / "h.ctm"
    result = score(*paths)
    assert counts(result) == sclite(*paths) and not result.problems
    by_label = re.search(r"Set Sum/Avg(.*)", run_sclite(*paths, "lur"))[1]
    ours = [f for name in "MF" for f in (result.subsets[name].words, result.subsets[name].wer)]
    assert ours == pytest.approx([*map(float, re.findall(r"[\d.]+", by_label))], abs=0.051)
    total = re.search(r"Sum/Avg.*\| *(\S+) *\|", run_sclite(*paths, "sum"))[1]
    # sclite counts an optional word that was left out among the recognised ones.
    assert optional or result.nce == pytest.approx(float(total), abs=0.001)

    write_alignments(tmp_path / "again.stm", read_alignments(paths[0]))
    assert sclite(tmp_path / "again.stm", paths[1]) == counts(result)
    assert score(paths[0], tmp_path / "again.stm").errors == 0


def test_a_network_has_the_errors_of_its_best_path():
    def paths(text):
        if not (found := re.search(r"\{([^{}]*)\}", text)):
            return {tuple(text.replace("@", "").split())}
        before, after = text[: found.start()], text[found.end() :]
        return set().union(*(paths(before + each + after) for each in found[1].split("/")))

    rng = random.Random(1)
    said, heard = ({f"u{i}": random_text(rng, 3, 0.3, 0) for i in range(100)} for _ in "rh")
    for id, found in score(said, heard).by_utterance.items():
        pairs = product(paths(said[id]), paths(heard[id]))
        fewest = min(kaldialign.edit_distance(["x", *a], ["x", *b])["total"] for a, b in pairs)
        assert found.errors == fewest


def test_a_case_worked_by_hand(cli, tmp_path):
    reference = [
        "talk A ann 1 2 <f> { it's / it is } (uh) go- gone",
        "talk A ann 3 4 IGNORE_TIME_SEGMENT_IN_SCORING",
        "talk A bo 5 9 <m> yes",
        "talk B cy 0 9 no",
    ]
    timed = {1.0: "it", 1.2: "is", 1.4: "go", 1.6: "gone", 2.1: "lost", 4.1: "oh", 6: "yes"}
    written(tmp_path / "r.stm", reference)
    written(tmp_path / "h.ctm", (f"talk 1 {time} 0.1 {word}" for time, word in timed.items()))
    run = cli("score", "r.stm", "h.ctm", "--json", "--pairs", status=3)
    found = json.loads(run.stdout)
    assert [pair[2] for pair in found["pairs"]["ann-000"]] == [*"CCCSC"]
    assert (found["words"], found["insertions"], found["costs"]) == (7, 1, "sclite")
    assert found["subsets"]["m"]["wer"] == 100 and "cy-000: no hypothesis" in run.stderr
    assert "\n<f> " in cli("score", "r.stm", "h.ctm", "--by-speaker", status=3).stdout


def test_brackets_in_prose_are_punctuation(tmp_path):
    assert score({"u": "a (b) {laugh} c/d"}, {"u": "a {laugh} c d"}).deletions == 1
    result = score(written(tmp_path / "r.trn", ["a (b) (u)"]), {"u": "a"})
    assert (result.words, result.errors, result.letters, result.letter_errors) == (2, 0, 1, 0)


def test_stm_pairs_with_segments_and_whole_recordings(tmp_path):
    words = {"ann": "<unk>", "bo": "no"}
    overlapping = [
        Alignment(who, (Interval(word, 1, 2),), 0, 3, "talk", who) for who, word in words.items()
    ]
    alone = Alignment("b", (Interval("so", 0, 1),), 0, 1, "b")
    write_alignments(path := tmp_path / "r.stm", [*overlapping, alone])
    assert score(path, [*overlapping, alone]).wer == score([*overlapping, alone], path).wer == 0
    assert score(path, {"b": "so", "bo-000": "no"}).deletions == 1


@pytest.mark.parametrize(
    ("segments", "text"),
    [
        (["u talk 0 2 0", "v talk 0 2 1"], ["u a c", "v b"]),
        (["u talk-1 0 2", "v talk-2 0 2"], ["u a c", "v b"]),
        (["u talk 0 1", "v talk 1 2"], ["u a b", "v c"]),
        ([], ["talk a b c"]),
    ],
)
def test_two_channels_against_a_corpus(tmp_path, segments, text):
    written(tmp_path / "segments", segments)
    written(tmp_path / "text", text)
    lines = ["talk 1 0 0.2 a", "talk 1 1.5 0.2 c", "talk 2 0.5 0.2 b"]
    result = score(tmp_path, written(tmp_path / "h.ctm", lines))
    assert result.errors == 0 and not result.problems


def test_systems_that_take_other_alternatives_can_be_compared():
    said = {"a": "{ it's / it is }", "b": "x"}
    first, second = (score(said, {"a": text, "b": "x"}) for text in ("it's", "it is"))
    assert paired_test(first, second).p == 1


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("r.trn", "a { b / c (u)", "u has a { that is not closed"),
        ("r.trn", "{ b / c } } (u)", "u has a } too many"),
        ("r.trn", "(a) " * 15_001 + "(u)", "parts of 15,000"),
        ("r.stm", "u 1 s 0,5 1 x", "line 1: expected RECORDING"),
        ("r.stm", "u 1 s 2 1 x", "line 1: the segment ends before"),
        ("r.ctm", "u 1 * * <ALT_BEGIN>", "line 1: <ALT_BEGIN> has no"),
        ("r.ctm", "u 1 * * <ALT>", "line 1: <ALT> has no"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(tmp_path, name, line, message):
    with pytest.raises(SenoneError, match=re.escape(message)):
        score(written(tmp_path / name, [line]), {"u": "x"})


def test_scoring_words_loads_no_compiler():
    code = (
        "import senone, sys; senone.score({'a': 'x'}, {'a': 'y'}); sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("mark", ["IGNORETIMESEGMENTINSCORING", f"a {IGNORED.lower()}. b"])
def test_tags_and_every_spelling_of_the_mark_count_as_in_sclite(tmp_path, mark):
    ref = written(tmp_path / "r.stm", [f"f A s 0 1 {mark}", r"f A s 1 9 a b;x c d\;e f"])
    words = ["x", "a;t", "b;t;u", "c;", r"d\;e", "g;f"]
    hyp = written(tmp_path / "h.ctm", [f"f A {n} 1 {word}" for n, word in enumerate(words)])
    assert [*counts(score(ref, hyp)).values()] == [(4, 1, 0, 0)]
    assert not shutil.which("sctk") or [*sclite(ref, hyp).values()] == [(4, 1, 0, 0)]
    write_alignments(tmp_path / "again.ctm", read_alignments(hyp))
    assert read_alignments(tmp_path / "again.ctm")[0].text == "x a b c d;e g"
