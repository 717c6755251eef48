import errno
import os
import pickle
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import senone
from senone import labels, lm
from senone.alignment import outputs
from senone.jobs.fingerprint import fingerprint
from senone.recognition import batches as batching


@pytest.fixture
def batches(monkeypatch):
    """The batches that were started. Each speaker is one, and the second fails once."""
    started, work = [], batching._batch

    def failing(*task):
        started.append(task[-1][0].speaker)
        if len(started) == 2:
            raise senone.SenoneError("crash")
        return work(*task)

    monkeypatch.setattr(batching, "BATCH", 1.0)
    monkeypatch.setattr(batching, "_batch", failing)
    return started


def contents(path):
    return [each.read_bytes() for each in sorted([path, *path.rglob("*")]) if each.is_file()]


@pytest.mark.parametrize("verb", ["transcribe", "align"])
def test_the_same_command_goes_on(cli, verb, batches, synthetic, model_file, tmp_path):
    command = verb, synthetic / "test", "-m", model_file, "-j", 1, "-o"
    cli(*command, "out", status=1)
    assert "Going on after" in cli(*command, "out").stderr
    assert batches.count(batches[0]) == 1
    cli(*command, "whole")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole") != []
    assert not [*tmp_path.rglob("*senone-work")]


def test_finished_recordings_are_written_at_once(cli, batches, synthetic, model_file, tmp_path):
    cli("align", synthetic / "test", "-m", model_file, "-j", 1, "-o", "out", status=1)
    first = [
        u for u in senone.read_corpus(synthetic / "test").utterances if u.speaker == batches[0]
    ]
    assert {*tmp_path.rglob("*.TextGrid")} == {tmp_path / f"out/{u.name}.TextGrid" for u in first}


def test_a_recording_waits_for_all_its_speakers(synthetic, trained, tmp_path):
    whole = senone.read_corpus(synthetic / "test").utterances[0]
    corpus = senone.Corpus(tuple(replace(whole, id=name, speaker=name) for name in "ab"))
    folder, results = outputs.AlignmentFolder(corpus, tmp_path), trained.align_corpus(corpus)
    for alignment in results:
        folder.write_ahead([alignment])
    assert not [*tmp_path.rglob("*.TextGrid")] and folder.write(results) == []
    assert {"a - words", "b - words"} <= {*labels.read_textgrid(*tmp_path.rglob("*.TextGrid"))}


@pytest.mark.parametrize("change", [("--beam", 100), ("--word-penalty", 1), ("--no-adapt",)])
def test_other_settings_start_again(cli, change, batches, synthetic, model_file):
    command = "transcribe", synthetic / "test", "-m", model_file, "-j", 1, "-o", "out"
    cli(*command, status=1)
    cli(*command, *change)
    assert batches.count(batches[0]) == 2


def test_changed_files_are_noticed_whatever_their_dates(cli, synthetic, trained, tmp_path):
    def edit(path, change):
        before = path.stat()
        path.write_bytes(change(path.read_bytes()))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def redone(verb, *more):
        """How many batches are new in the work folder."""
        known = {*tmp_path.glob("work/*.saved")}
        options = "--lexicon", "lexicon", "--work", "work", "--overwrite", "-j", 1
        cli(verb, "corpus", "-m", "model", "-o", verb, *options, *more)
        return len({*tmp_path.glob("work/*.saved")} - known)

    for audio in [min(each.glob("*.wav")) for each in sorted((synthetic / "train").iterdir())[:2]]:
        (own := tmp_path / "corpus" / audio.parent.name).mkdir(parents=True)
        shutil.copy(audio, own / "a.wav")
        (own / "a.lab").write_text("take my blue key")
    trained.save("model")
    (tmp_path / "lexicon").write_bytes((synthetic / "lexicon.txt").read_bytes())
    (tmp_path / "words").write_text("take my blue key")
    commands = [("align",), ("transcribe",), ("transcribe", "--grammar", "words")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batching, "BATCH", 0.1)
        assert [redone(*each) for each in commands * 2] == [2, 2, 2, 0, 0, 0]
        edit(own / "a.lab", lambda old: old.replace(b"key", b"jug"))
        assert redone("align") == 1
        redone(*commands[2])
        edit(tmp_path / "words", lambda old: old.replace(b"key", b"jug"))
        assert redone(*commands[2]) == 2
        edit(tmp_path / "lexicon", lambda old: old + b"z" + old.splitlines()[-1])
        assert [redone(*each) for each in commands[:2]] == [2, 2]
        replace(trained, weights=replace(trained.weights, lm=3.0)).save("model")
        assert [redone(*each) for each in commands[:2]] == [2, 2]


def test_a_full_disk_among_the_outputs_needs_no_overwrite(
    cli, synthetic, model_file, tmp_path, monkeypatch
):
    command, write = (
        ("align", synthetic / "test", "-m", model_file, "-o", "out"),
        outputs.write_recording,
    )

    def filling(path, *rest, **more):
        if [*tmp_path.rglob("*.TextGrid")]:
            raise senone.SenoneError("no space") from OSError(errno.ENOSPC, "")
        write(path, *rest, **more)

    with monkeypatch.context() as patch:
        patch.setattr(outputs, "write_recording", filling)
        cli(*command, status=1)
    (first,) = tmp_path.rglob("*.TextGrid")
    written = first.stat().st_mtime_ns
    os.utime(first, ns=(written, written + 2 * 10**9))  # as if the user had corrected it at once
    assert "exists" in cli(*command, status=1).stderr
    os.utime(first, ns=(written, written))
    cli(*command)


def test_a_rerun_replaces_only_its_own_lattices(cli, synthetic, model_file, tmp_path, monkeypatch):
    command = "transcribe", synthetic / "test", "-m", model_file, "-o", "out", "--lattices", "slf"
    with monkeypatch.context() as patch:
        patch.setattr(labels, "write_alignments", lambda *_: sys.exit(9))
        cli(*command, status=9)
    last = max((tmp_path / "slf").iterdir())
    last.write_bytes(b"corrected")
    assert f"{last.name} exists" in cli(*command, status=1).stderr
    last.unlink()
    cli(*command)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["out", "slf"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no full device")  # noqa: PTH110
def test_a_full_standard_output_is_explained(model_file):
    command = sys.executable, "-m", "senone", "inspect", model_file
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "cannot write" in done.stderr


def test_a_speaker_who_never_stops_is_taken_in_parts(synthetic):
    said = [senone.corpus.Utterance(str(n), "ann", synthetic, "") for n in range(1000)]
    batches = batching._batches(said, {each.id: 10.0 for each in said})
    assert [each for batch in batches for each in batch] == said
    assert len(batches) == 3 and all(330 < len(batch) < 337 for batch in batches)


@pytest.mark.skipif(sys.platform == "win32", reason="no signal to send")
def test_ctrl_c_does_not_wait_for_a_shard(tmp_path):
    script = """
import signal, threading, senone.reading
from senone.cli import main
from senone.runtime.parallel import run_shards
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
def stuck(n):
    print(flush=True)
    threading.Event().wait()
senone.reading.read_corpus = lambda *_, **__: run_shards(stuck, range(2))
main(["train", ".", "-o", "model", "-j", "2"])
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[1].strip() == b"Aborted!"
        finally:
            child.kill()
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("kind", ["tree", "stack", "grammar"])
def test_every_kind_of_recogniser_can_travel_and_be_known_again(kind, trained, synthetic):
    corpus = senone.read_corpus(synthetic / "test")
    said = [each.text.lower().rstrip(".").split() for each in corpus.utterances]
    all_kinds = lm.LmSettings(
        topics=lm.Topics(), classes=lm.Classes(), state_space=lm.StateSpace(8)
    )
    if kind == "grammar":
        recogniser = trained.recogniser(grammar=lm.Grammar.from_phrases(map(" ".join, said)))
    else:
        recogniser = trained.recogniser(
            lm.train([*said, [], *said[::2]], all_kinds, held_out=said), decoder=kind
        )
    before, text = (
        fingerprint(recogniser._settings),
        recogniser.transcribe(corpus.utterances[0]).text,
    )
    copy = pickle.loads(pickle.dumps(recogniser))
    assert copy.transcribe(corpus.utterances[0]).text == text
    assert fingerprint(recogniser._settings) == fingerprint(copy._settings) == before
