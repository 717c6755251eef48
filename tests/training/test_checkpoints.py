import logging
import os
import shutil
from dataclasses import replace

import pytest

import senone
from senone.corpus import Corpus
from senone.jobs.claims import claimed
from senone.jobs.scratch import scratch_folder, using_scratch
from senone.jobs.work import WorkFolder
from senone.training import Lda, Monophones, Recipe, Sat, Triphones, Tune

STAGES = (
    Monophones(passes=3, gaussians=150, variational=True),
    Triphones(passes=2, size=0.3),
    Lda(),
    Sat(passes=1),
    Triphones(passes=2),
)


@pytest.fixture(scope="module")
def corpus(synthetic):
    return Corpus(senone.read_corpus(synthetic / "train").utterances[::4])


@pytest.fixture
def train(corpus, synthetic, tmp_path, caplog):
    """Gives the model's bytes, and the stages that were run."""
    caplog.set_level(logging.INFO, "senone")

    def run(stages=STAGES, corpus=corpus, work=tmp_path / "work", **options):
        caplog.clear()
        options.setdefault("lexicon", synthetic / "lexicon.txt")
        senone.train(corpus, recipe=Recipe(stages), work=work, **options).save(tmp_path / "model")
        passes = [each.partition(":")[0] for each in caplog.messages if "a frame" in each]
        return (tmp_path / "model").read_bytes(), list(dict.fromkeys(passes))

    return run


def test_recipes_share_their_first_stages(train):
    whole, _ = train(work=None)
    for count, run in enumerate([["monophones"], ["triphones"], [], ["sat"], ["triphones"]], 1):
        model, stages = train(STAGES[:count])
        assert stages == run
    assert model == whole
    assert train() == (whole, [])


def test_every_change_is_noticed(train, corpus, synthetic, tmp_path):
    stages, (first, *rest) = STAGES[:1], corpus.utterances
    audio = tmp_path / "first.wav"
    shutil.copy(first.audio, audio)
    own = Corpus((replace(first, audio=audio), *rest))
    (lexicon := tmp_path / "lexicon").write_text((synthetic / "lexicon.txt").read_text())
    train(stages, own)
    assert not train(stages, own, lexicon=lexicon)[1]
    lexicon.write_text(lexicon.read_text() + "zzz a\n")
    assert train(stages, own, lexicon=lexicon)[1]
    assert train(stages, own, seed=1)[1]
    assert train((*stages, Tune()), own)[1]
    assert train((replace(stages[0], passes=2),), own)[1]
    assert train(stages, Corpus((replace(first, audio=audio, text=rest[0].text), *rest)))[1]
    before = audio.stat()
    audio.write_bytes(audio.read_bytes()[:-2] + b"ab")
    os.utime(audio, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert train(stages, own)[1] or os.name == "nt"  # There the second time is that of creation.


def test_damaged_files_cost_only_time(train, tmp_path):
    whole, _ = train(STAGES[:2])
    for damage in (lambda old: b"", lambda old: old[:99] + bytes([old[99] ^ 1]) + old[100:]):
        for path in (tmp_path / "work").glob("*.saved"):
            path.write_bytes(damage(path.read_bytes().ljust(100)))
        assert train(STAGES[:2]) == (whole, ["monophones", "triphones"])


def test_a_folder_from_elsewhere_is_never_read(train, tmp_path):
    train(STAGES[:1])
    shutil.copytree(tmp_path / "work", tmp_path / "copy")
    assert train(STAGES[:1], work=tmp_path / "copy")[1] == ["monophones"]


def test_two_runs_cannot_share_an_output(cli, synthetic, tmp_path):
    with claimed("model"):
        result = cli("train", synthetic / "train", "-o", "model", status=1)
    assert "another senone is writing model" in result.stderr
    assert not [*tmp_path.iterdir()]


def test_only_the_scratch_files_of_dead_runs_are_cleared(tmp_path):
    (dead := tmp_path / f"{32 * '0'}.scratch").mkdir()
    (dead / "lock").touch()
    with using_scratch(tmp_path), WorkFolder(tmp_path):
        assert [*tmp_path.glob("*.scratch")] == [scratch_folder()]
    assert not [*tmp_path.glob("*.scratch")]
