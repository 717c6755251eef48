import json
from base64 import b64decode
from dataclasses import replace
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
from spoken import TEXT, contents, say, write

import senone
from senone.corpus import Corpus, utterance_from_samples
from senone.labels import Alignment, Interval
from senone.reports import alignment_report, model_report, score_report
from senone.reports.clips import clips_of, packed

SHOWN = "document.querySelector('#chosen').textContent"


def cells(page, caption):
    script = """
        const figure = [...document.querySelectorAll('.table')].find(
            f => f.textContent.startsWith(arguments[0]));
        const rows = [...figure.querySelectorAll('tbody tr')];
        return rows.map(row => [...row.cells].map(cell => cell.textContent));
    """
    return page.run(script, caption)


def test_errors_by_speaker_confusions_and_sentences(cli, open_page):
    Path("ref.txt").write_text("a-1 The cat sat\na-2 the <b> sat down\n<i>-1 one </script>\n")
    Path("hyp.txt").write_text("a-1 a cat sat\na-2 a x=1+1 sat\n<i>-1 one one </script>\nstray x\n")
    cli("score", "ref.txt", "hyp.txt", "--report", "page.html", status=3)
    page = open_page("page.html")
    assert page.texts(".facts dd")[0] == "55.56%" and not page.texts("b, i")
    assert [each[:6] for each in cells(page, "Speaker")] == [
        ["a", "2", "7", "3", "1", "0"],
        ["<i>", "1", "2", "0", "0", "1"],
    ]
    assert cells(page, "Substitutions")[0] == ["The", "a", "2"]
    assert cells(page, "Insertions") == [["one", "1"]] and cells(page, "Input")[0][0] == "stray"
    assert page.texts(".sentence .note") == ["a-2 · 3 errors", "a-1 · 1 error", "<i>-1 · 1 error"]
    assert page.texts(".substituted")[:2] == ["thea", "<b>x=1+1"]
    assert {"∅", "Said", "<b>", "2"} <= set(page.texts(".plot text"))
    page.find("a[data-find]").click()
    assert page.texts("#found") == ["2 of 3"] and len(page.texts(".sentence")) == 2


def test_a_long_list_grows_as_it_is_scrolled(tmp_path, open_page):
    texts = {f"u{n}": f"word{n}" for n in range(120)}
    score_report(senone.score(texts, texts), tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    assert len(page.texts(".sentence")) == 50
    page.wait_for("(rows.scrollTop = 1e6, rows.children.length == 120)")


@pytest.mark.parametrize("line", ["score a b", "align a -o b", "inspect a"])
def test_a_report_replaces_nothing_and_is_checked_first(cli, line):
    Path("mine.html").write_text("mine")
    assert "--overwrite" in cli(*line.split(), "--report", "mine.html", status=1).stderr
    assert "report.html" in cli(*line.split(), "--report", "a", "--overwrite", status=2).stderr
    assert Path("mine.html").read_text() == "mine"


def test_alignments_are_seen_and_heard_with_the_doubtful_first(cli, model_file, open_page):
    write("in/good.wav", say())
    write("in/wrong.wav", say(), TEXT + " choose seven yellow stones")
    Path("in/empty.wav").touch()
    cli("align", "in", "-m", model_file, "-o", "out", "--states", "--report", "a.html", status=3)
    assert not Path("a_files").exists()
    page = open_page("a.html")
    page.wait_for(f"{SHOWN} == 'wrong'")
    assert "not spoken" in page.texts(".doubts .label")[0] and len(page.texts(".doubtful")) == 1
    page.find("#next").click()
    page.wait_for(f"{SHOWN} == 'good'")
    assert page.texts(".words .label") == TEXT.split()
    assert len(page.texts(".states .label")) > len(page.texts(".phones .label")) > 20
    page.find(".words .label").click()
    assert page.run("return excerpt.buffer.length") == len(say().samples)
    page.find(".spectrogram").click()
    page.wait_for("player.played.length && player.played.end(0) > player.played.start(0)")

    cli("score", "out", "out", "--report", "times.html")
    assert open_page("times.html").texts(".facts dd") == ["2", "100.0%", "100.0%"]


def tones(count):
    """Utterances of a second, where number n has (n + 1) kHz from 0.25 to 0.5 s."""
    times, corpus, results = np.arange(22050) / 22050, [], []
    for n in range(count):
        samples = 0.01 * np.sin(2000 * np.pi * (n + 1) * times) * (abs(times - 0.375) < 0.125)
        corpus.append(utterance_from_samples(samples, 22050, name=f"<b>{n}"))
        results.append(Alignment(f"<b>{n}", (Interval("<i>", 0.25, 0.5),), 0, 1, score=9 - n))
    return results, Corpus(tuple(corpus))


def test_the_pitch_is_drawn_where_there_is_voice(tmp_path, open_page):
    times = np.arange(16000) / 16000
    buzz = sum(np.sin(2 * np.pi * 200 * k * times) / k for k in range(1, 6)) * (times >= 0.5) / 4
    corpus = Corpus((utterance_from_samples(buzz, 16000, name="u"),))
    alignment_report([Alignment("u", (Interval("a", 0.5, 1),), 0, 1)], corpus, tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    page.wait_for(f"{SHOWN} == 'u'")
    pixels = page.run("return [...$('.pitch').getContext('2d').getImageData(0, 0, 300, 120).data]")
    rows, columns = np.nonzero(np.reshape(pixels, (120, 300, 4))[..., 3] > 128)
    assert 800 / 2 ** ((np.median(rows) + 0.5) / 30) == pytest.approx(200, rel=0.03)
    assert [columns.min(), columns.max()] == pytest.approx([150, 299], abs=8)


def test_clips_beside_the_page_show_their_own_spectrum(tmp_path, monkeypatch, open_page):
    monkeypatch.setattr("senone.reports.clip_files._IN_PAGE", 1)
    monkeypatch.setattr("senone.reports.clip_files._IN_FILE", 1)
    alignment_report(*tones(3), tmp_path / "a #%ü.html")
    page = open_page(tmp_path / "a #%ü.html")
    for n in (2, 1, 0):
        page.wait_for(f"{SHOWN} == '<b>{n}'")
        pixels = page.run(
            "return [...$('.spectrogram').getContext('2d').getImageData(0, 0, 400, 128).data]"
        )
        dark = np.reshape(pixels, (128, 400, 4))[::-1, :, 3] > 240
        bins, columns = np.nonzero(dark)
        assert bins.mean() * 62.5 == pytest.approx(1000 * (n + 1), abs=40)
        assert [columns.min(), columns.max()] == pytest.approx([100, 199], abs=1)
        assert page.texts(".label") == ["<i>"] and not page.texts("b, i")
        assert page.run("return $('.label').style.left") == "25%"
        page.find("#next").click()

    (tmp_path / "a #%ü_files").rename(tmp_path / "elsewhere")
    page.find("#previous").click()
    page.wait_for(f"{SHOWN}.includes('a #%ü_files; keep that beside')")
    assert "ERR_FILE_NOT_FOUND" in page.driver.get_log("browser")[0]["message"]


def test_a_new_report_clears_only_its_own_old_files(tmp_path, monkeypatch):
    monkeypatch.setattr("senone.reports.clip_files._IN_PAGE", 1)
    alignment_report(*tones(3), tmp_path / "a.html")
    (tmp_path / "a_files/clips-mine.js").write_text("mine")
    before = contents(tmp_path / "a_files")
    alignment_report(*tones(2), tmp_path / "a.html")
    after = contents(tmp_path / "a_files")
    assert len(after) == 2 and [path.name for path in after.keys() & before] == ["clips-mine.js"]
    with pytest.raises(senone.SenoneError, match="no utterance <b>2"):
        alignment_report(tones(3)[0], tones(2)[1], tmp_path / "b.html")


def test_a_clip_has_the_sound_of_its_own_span():
    speech = say()
    clip = Alignment("a", (speech.words[2],), 0.5, 1.5)
    stored = json.loads(json.dumps(packed(clip, utterance_from_samples(speech.samples, 16000))))
    samples, _ = soundfile.read(BytesIO(b64decode(stored["sound"])))
    assert np.corrcoef(samples, speech.samples[8000:24000])[0, 1] > 0.9999
    assert stored["tiers"]["words"][0][1] == pytest.approx(speech.words[2].start - 0.5, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_long_recordings_are_cut_between_words(seed):
    rng = np.random.default_rng(seed)
    edges = 7 + np.cumsum(rng.exponential(0.3, 2000) + 100 * (np.arange(2000) == 600))
    words = tuple(Interval("a", *span, 5.0) for span in edges.reshape(-1, 2))
    doubt = Interval("not in the text", edges[599], edges[600])
    whole = Alignment("a", words, 7, edges[-1] + 1, score=4.0, doubts=(doubt,))
    clips = list(clips_of(whole))
    assert sum((clip.words for clip in clips), ()) == words
    assert all(a.end == b.start for a, b in pairwise(clips)) and clips[-1].end == whole.end
    assert all(10 <= clip.end - clip.start <= 40 for clip in clips) and clips[0].start == 7
    assert 3 <= sum(bool(clip.doubts) for clip in clips) <= 6


def test_a_model_has_its_curves_and_trees(cli, trained, model_file, open_page):
    cli("inspect", model_file, "--report", "model.html")
    page = open_page("model.html")
    assert {"monophones", "triphones", "Pass"} <= set(page.texts(".plot text"))
    assert cells(page, "Stage")[-1][-1] == f"{trained.history.likelihoods[-1][1]:.2f}"
    page.find("option:last-child").click()
    unit = page.texts("option")[-1]
    lines = cli("inspect", model_file, "--tree", unit).stdout.splitlines()
    expected = [line.split(": ")[-1].strip() for line in lines if line.startswith(" ")]
    assert sorted(page.texts("#trees > :not([hidden]) title")) == sorted(expected)


def test_a_model_without_a_history(trained, tmp_path):
    model_report(replace(trained, history=type(trained.history)()), tmp_path / "a.html")
    assert "Learning curves" not in (tmp_path / "a.html").read_text("utf-8")
