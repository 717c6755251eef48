"""Marking alignments by keyboard in the browser, and leaving the wrong ones out."""

from pathlib import Path

from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait
from spoken import joined, new_sentences, quiet, say, text_of, write

import senone
from senone.reports import clips


def press(page, keys):
    ActionChains(page.driver).send_keys(keys).perform()


def saved(page, folder):
    where = {"behavior": "allow", "downloadPath": str(folder)}
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", where)
    press(page, "s")
    WebDriverWait(page.driver, 60, 0.05).until(lambda _: (folder / "a-marks.txt").exists())
    return folder / "a-marks.txt"


def in_order(page):
    page.find("#order option:last-child").click()
    page.find(".clip").click()


def test_keys_mark_and_save_and_the_marks_last(cli, model_file, open_page, tmp_path):
    for name, text in zip(["#a", "b ŋ", "c", "d"], new_sentences(4), strict=True):
        write(f"in/{name}.wav", say(text))
    cli("align", "in", "-m", model_file, "-o", "out", "--report", "a.html")
    page = open_page("a.html")
    in_order(page)
    press(page, "wWrwkj")
    page.wait_for("chosen.id == 'd' && !player.paused")
    press(page, " u")
    assert page.run("return player.paused")
    page.find("#find").send_keys("w")  # It is typed, and marks nothing.
    page = open_page("a.html")
    assert page.texts("#marked") == ["1 right, 2 wrong, 1 not marked"]
    in_order(page)
    marks = page.run("return [...document.querySelectorAll('.clip')].map(row => row.dataset.mark)")
    assert marks == ["wrong", "wrong", "right", ""]
    cli("align", "in", "-m", model_file, "-o", "rest", "--exclude", saved(page, tmp_path))
    assert sorted(path.stem for path in Path("rest").glob("*.TextGrid")) == ["c", "d"]


def test_a_wrong_part_costs_a_long_recording_only_its_words(
    cli, model_file, open_page, tmp_path, monkeypatch
):
    monkeypatch.setattr(clips, "_LONGEST", 6.0)
    speech = joined(*(part for text in new_sentences(5) for part in (say(text), quiet(0.5))))
    write("in/long.wav", speech, text_of(speech).replace(" ", ",\n  ", 7))
    cli("align", "in", "-m", model_file, "-o", "out", "--report", "a.html")
    page = open_page("a.html")
    in_order(page)
    press(page, "j")
    start, end = page.run("return [chosen.start, chosen.end]")
    page.find("[data-key=w]").click()
    before, after = senone.read_corpus("in", exclude=saved(page, tmp_path)).utterances
    assert (before.end, after.start) == (start, end)
    assert before.text.replace(",", "").split() == [
        w.label for w in speech.words if w.start + w.end < 2 * start
    ]
    assert after.text.replace(",", "").split() == [
        w.label for w in speech.words if w.start + w.end > 2 * end
    ]
