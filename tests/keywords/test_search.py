"""Keyword search as users meet it, on speech whose words and times are known."""

import csv
import io
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from spoken import RATE, TEXT, audio, contents, joined, new_sentences, quiet, say, write

import senone
from senone import Recogniser, SenoneError
from senone.corpus import split_words
from senone.demo import TEST_VOICES, speak
from senone.lm import estimate
from senone.lm.pieces import UNITS, in_pieces
from senone.reports import hit_report

TEXTS = [TEXT, *new_sentences(5)]
TERMS = ["window", "green box", "Kitchen", "move", "elephant", "box green"]


@pytest.fixture
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SENONE_CACHE", str(tmp_path / "cache"))
    for n, text in enumerate(TEXTS):
        write(f"in/ken/{n}.wav", say(text))
    Path("terms.txt").write_text("\n".join(TERMS))
    return Path("in")


@pytest.fixture
def decoded(monkeypatch):
    """The ids of the utterances that are decoded."""
    ids, real = [], Recogniser.transcribe_corpus

    def noting(self, corpus):
        ids.extend(utterance.id for utterance in corpus.utterances)
        return real(self, corpus)

    monkeypatch.setattr(Recogniser, "transcribe_corpus", noting)
    return ids


def occurrences(terms, speeches):
    for term in terms:
        wanted = term.lower().split()
        for name, speech in speeches.items():
            for n in range(len(speech.words)):
                run = speech.words[n : n + len(wanted)]
                if [word.label for word in run] == wanted:
                    yield term, name, run[0].start, run[-1].end


def assert_hits(hits, terms, speeches=None):
    speeches = speeches or {str(n): say(text) for n, text in enumerate(TEXTS)}
    true = sorted(occurrences(terms, speeches))
    hits = sorted((hit.term, hit.recording, hit.start, hit.end) for hit in hits)
    assert true and [hit[:2] for hit in hits] == [row[:2] for row in true]
    for hit, row in zip(hits, true, strict=True):
        assert hit[2:] == pytest.approx(row[2:], abs=0.15)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_words_and_phrases_are_found_where_they_are_spoken(trained, recordings):
    hits = trained.search(recordings, TERMS)
    assert_hits(hits, TERMS)
    assert all(hit.speaker == "ken" and 0.5 <= hit.score < 1 for hit in hits)
    index = trained.index(recordings)
    assert not index.search(["red box"]) and index.search(["green fox"], threshold=0.01)


def test_a_word_that_the_model_lacks_is_found_by_its_sounds(synthetic, recordings):
    """The model has been taught to write `window` as two words."""
    utterances = senone.read_corpus(synthetic / "train").utterances
    utterances = [replace(u, text=u.text.lower().replace("window", "win dow")) for u in utterances]
    model = senone.train(utterances, recipe="fast")
    pieces = in_pieces([split_words(u.text) for u in utterances], UNITS["letter"])
    for lm in model.lm, estimate(pieces.sentences, 5):
        assert "window" not in lm.words and "window" not in model.lexicon
        assert_hits(model.search(recordings, ["window"], lm=lm, threshold=0.2), ["window"])


def test_hits_in_a_long_recording_keep_its_times(trained, recordings):
    speech = joined(*(part for text in TEXTS * 3 for part in (say(text), quiet(0.5))))
    assert len(speech.samples) > 45 * speech.rate
    assert_hits(trained.search([audio(speech)], TERMS), TERMS, {"audio": speech})


def test_only_new_or_changed_audio_is_decoded_again(cli, model_file, recordings, decoded):
    command = "-m", model_file, "--words", "terms.txt"
    before, first = contents("in"), cli("search", "in", *command).stdout
    assert len(decoded) == 6 and contents("in") == before
    assert cli("search", "in/../in", *command).stdout == first
    assert "No hit for" in cli("search", "in/ken/0.wav", *command).stderr
    assert senone.load(model_file).search("in", "terms.txt").as_csv() == first
    assert len(decoded) == 6
    write("in/ken/0.wav", say("move the box to the kitchen"))
    write("in/ken/new.wav", say())
    rows = rows_of(cli("search", "in", *command).stdout)
    assert decoded[6:] == ["0", "new"]
    assert {row["term"] for row in rows if row["recording"] == "0"} == {"Kitchen", "move"}
    if os.name == "posix":
        assert Path("cache/search").stat().st_mode & 0o077 == 0


def test_another_lm_or_a_damaged_index_means_decoding_again(trained, recordings, decoded):
    hits = trained.search("in/ken/0.wav", TERMS, work="index")
    trained.search("in/ken/0.wav", TERMS, work="index", lm=estimate([TEXT.split()]))
    for file in Path("index").glob("*.saved"):
        file.write_bytes(file.read_bytes()[:-9])
    assert trained.search("in/ken/0.wav", TERMS, work="index") == hits
    assert len(decoded) == 3 and not Path("cache").exists()


def test_the_cache_drops_an_unused_index_and_need_not_be_writable(trained, recordings, caplog):
    trained.index("in/ken/0.wav", lm=estimate([TEXT.split()]))
    [old] = Path("cache/search").iterdir()
    os.utime(old, (0, 0))
    hits = trained.search("in/ken/0.wav", TERMS)
    assert not old.exists() and len([*Path("cache/search").iterdir()]) == 1
    shutil.rmtree("cache")
    Path("cache").touch()
    assert trained.search("in/ken/0.wav", TERMS) == hits and "cannot be kept" in caplog.text


def test_the_cache_drops_what_no_search_has_needed_for_long(trained, recordings, decoded):
    def search(number):
        trained.search(f"in/ken/{number}.wav", TERMS)
        return [*Path("cache").rglob("*.saved")]

    search(0)
    for file in (files := search(1)):
        os.utime(file, (0, 0))
    assert len(search(1)) == len(files) - 1 and decoded == ["0", "1"]
    assert len(search(0)) == len(files) and decoded == ["0", "1", "0"]


@pytest.mark.parametrize("voices", [1, 2])
def test_speakers_are_named_as_in_this_corpus_and_not_as_when_indexed(trained, recordings, voices):
    speakers = [*TEST_VOICES.values()][:voices] * (18 // voices)
    turns = [speak(text, v, rate=RATE) for text, v in zip(TEXTS * 3, speakers, strict=True)]
    write("long/a/talk.wav", joined(*(part for turn in turns for part in (turn, quiet(0.5)))))
    write("long/b/talk.wav", quiet(1))
    for source, one, id in ("long", "a", "a_talk"), ("long/a/talk.wav", "talk", "talk"):
        names = {hit.speaker for hit in trained.search(source, TEXTS)}
        assert names == ({one} if voices == 1 else {f"{id}-1", f"{id}-2"})


def test_the_table_keeps_text_as_text_and_problems_are_listed(cli, model_file, recordings):
    write("odd/=cmd/@a,b.wav", say())
    write("odd/=cmd/silent.wav", quiet(1))
    Path("odd/=cmd/broken.wav").write_bytes(b"RIFF")
    Path("terms.txt").write_bytes(
        '# wanted\r\n"Window,"\r\n\r\n-move\r\n停止\r\n-move'.encode("utf-16")
    )
    command = "search", "odd", "-m", model_file, "--words", "terms.txt", "-o", "hits.csv"
    result = cli(*command, status=3)
    assert "停止: the model cannot pronounce" in result.stderr and "broken" in result.stderr
    rows = rows_of(text := Path("hits.csv").read_text("utf-8"))
    assert text.startswith("term,recording,speaker,start,end,score\n")
    assert [[*row.values()][:3] for row in rows] == [
        ['"Window,"', "'@a,b", "'=cmd"],
        ["'-move", "'@a,b", "'=cmd"],
    ]
    assert "--overwrite" in cli(*command, status=1).output
    cli(*command[:-1], "terms.txt", "--overwrite", status=1)


@pytest.mark.parametrize(
    ("terms", "threshold", "message"),
    [([" "], 0.5, "is empty"), (["停止", "?"], 0.5, "no term can"), (["move"], 2, "threshold")],
)
def test_a_hopeless_search_is_refused_first(
    trained, recordings, decoded, terms, threshold, message
):
    with pytest.raises(SenoneError, match=message):
        trained.search(recordings, terms, threshold=threshold)
    assert not decoded


def test_silence_has_no_hits_and_still_a_page(trained, recordings):
    hits = trained.search([audio(quiet(2))], TERMS)
    assert not hits
    hit_report(hits, "hits.html")
    assert "elephant" in Path("hits.html").read_text("utf-8")


def test_the_page_plays_each_hit(cli, model_file, recordings, open_page, monkeypatch):
    monkeypatch.setattr("senone.reports.clip_files._IN_PAGE", 1)
    Path("terms.txt").write_text("window\nmove\n")
    Path("in/ken/0.wav").rename("in/ken/&lt;b&gt;.wav")
    command = "search", "in", "-m", model_file, "--words", "terms.txt", "--report", "hits.html"
    rows, page = rows_of(cli(*command).stdout), open_page("hits.html")
    assert page.texts("#rows .clip span:first-child") == [row["term"] for row in rows]
    assert rows[-1]["recording"] == "&lt;b&gt;" and any(Path("hits_files").iterdir())
    for n, row in enumerate(rows, 1):
        page.find(f"#rows .clip:nth-child({n})").click()
        page.wait_for(
            f"$('#chosen').textContent.startsWith('{row['term']}, in {row['recording']}')"
        )
        page.wait_for("$('audio').currentTime > 0")
        assert (
            0.7
            < page.run("return $('audio').duration") - (float(row["end"]) - float(row["start"]))
            < 1.41
        )
