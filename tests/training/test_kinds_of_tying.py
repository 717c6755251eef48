import shutil
from dataclasses import replace

import numpy as np
import pytest
import spoken

import senone
from senone.acoustic.inventory import GENDER, STRESS
from senone.corpus import Corpus
from senone.lexicon import Lexicon, Pronunciation, read_lexicon
from senone.lm.grammar import Grammar
from senone.runtime.errors import SenoneError
from senone.scorers.genders import likeliest_genders
from senone.training import Genders, Monophones, Recipe, Reestimate, Sat, Triphones

GENDERS = {"ada": "f", "cleo": "f", "eve": "f", "ben": "m", "dan": "m", "finn": "m"}
START = Monophones(passes=8, gaussians=200)


def triphones(**settings):
    return Triphones(passes=2, gaussians=300, **settings)


KINDS = {
    "left biphones": [triphones(context="left", questions="phonetic")],
    "word-internal right biphones": [triphones(context="right", cross_word=False)],
    "untied": [triphones(tying="untied", least_frames=40)],
    "bottom-up": [triphones(tying="bottom-up", senones=200)],
    "RO and TB": [triphones(least_frames=50, least_gain=200, questions=("data", "phonetic"))],
    "whole HMMs": [triphones(whole_hmms=True)],
    "vowel roots": [triphones(roots="vowels", senones=200)],
    "global tree": [triphones(roots="global", senones=200, look_ahead=3)],
    "gender questions": [triphones(tags=("gender",), senones=250), Sat(1)],
    "genders": [Genders()],
    "gender questions and genders": [
        triphones(tags=("gender",), senones=150, roots="global", method="baum-welch"),
        Genders(),
        Reestimate(1),
    ],
}


@pytest.fixture(scope="module")
def corpus(synthetic, tmp_path_factory):
    folder = spoken.small_corpus(synthetic, tmp_path_factory.mktemp("genders"), GENDERS)
    (folder / "spk2gender").write_text("".join(f"{who} {g}\n" for who, g in GENDERS.items()))
    return senone.read_corpus(folder)


@pytest.fixture(scope="module")
def lexicon(synthetic):
    return read_lexicon(synthetic / "lexicon.txt")


def check_in_use(model, synthetic, folder):
    model.save(folder / "model.senone")
    loaded, speech = senone.Model.load(folder / "model.senone"), spoken.say()
    test = senone.read_corpus(synthetic / "test")
    heard = model.transcribe_corpus(test)
    assert spoken.wer(test, heard) < 15
    assert heard == loaded.transcribe_corpus(test)
    assert [each.text for each in spoken.streamed(model.stream(), speech.samples)] == [spoken.TEXT]
    aligned = model.align(spoken.audio(speech), spoken.TEXT)
    assert spoken.time_errors(aligned.words, speech.words).mean() < 0.04
    assert aligned == loaded.align(spoken.audio(speech), spoken.TEXT)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_trains_saves_transcribes_and_aligns(kind, corpus, lexicon, synthetic, tmp_path):
    model = senone.train(corpus, lexicon=lexicon, recipe=Recipe((START, *KINDS[kind])))
    assert model.acoustic.tree.asks(GENDER) == ("gender" in kind)
    check_in_use(model, synthetic, tmp_path)


def test_stress_can_tell_apart_what_a_lexicon_writes_alike(corpus, lexicon, synthetic, tmp_path):
    # Two vowels become one unit, and only the digits keep them apart.
    renamed = {"iː": "IY1", "ɑː": "IY0"}
    stressed = Lexicon(
        {
            word: [Pronunciation(tuple(renamed.get(p, p) for p in way.phones)) for way in ways]
            for word, ways in lexicon.items()
        }
    )
    recipe = Recipe((START, triphones(tags=("stress",))))
    model = senone.train(corpus, lexicon=stressed, recipe=recipe)
    assert model.acoustic.tree.asks(STRESS)
    check_in_use(model, synthetic, tmp_path)


def test_genders_are_chosen_by_likelihood_and_not_by_the_labels(corpus, lexicon, caplog):
    partly = (
        replace(u, gender=None) if u.speaker in ("eve", "dan") else u for u in corpus.utterances
    )
    recipe = Recipe((START, Genders()))
    model = senone.train(Corpus(tuple(partly)), lexicon=lexicon, recipe=recipe)
    assert "2 speakers have no gender" in caplog.text
    analysed = model.front_end.analyse(corpus.utterances)
    found = likeliest_genders(model.scorer.acoustic, model.front_end.apply(analysed.frames))
    assert ["fm"[each] for each in found] == [each.gender for each in analysed.utterances]

    # With the answers to the question swapped, each speaker must still get the same senones.
    tree = replace(model.acoustic.tree, members=~model.acoustic.tree.members)
    swapped = replace(model, acoustic=replace(model.acoustic, tree=tree))
    some = Corpus(corpus.utterances[::8])
    for use in (senone.Model.transcribe_corpus, senone.Model.align_corpus):
        scores = ([each.score for each in use(one, some)] for one in (model, swapped))
        assert np.allclose(*scores)
    grammar = Grammar.from_phrases(each.text for each in some.utterances)
    for options in ({"grammar": grammar}, {"decoder": "stack"}):
        results = (one.recogniser(**options).transcribe_corpus(some) for one in (model, swapped))
        assert np.allclose(*([each.score for each in own] for own in results))


@pytest.mark.parametrize(
    ("stage", "gender", "message"),
    [
        (Genders(), None, "no speaker's gender.*spk2gender"),
        (Triphones(tags=("gender",)), "m", "only speakers marked m"),
        (Triphones(tags=("stress",)), None, "stress digits"),
        (Triphones(questions="missing.hed"), None, "cannot read missing.hed"),
    ],
)
def test_what_a_recipe_lacks_is_said_before_any_audio_is_read(
    stage, gender, message, corpus, lexicon, tmp_path
):
    unread = replace(corpus.utterances[0], audio=tmp_path / "missing.wav", gender=gender)
    with pytest.raises(SenoneError, match=message):
        senone.train(Corpus((unread,)), lexicon=lexicon, recipe=Recipe((START, stage)))


def test_a_recipe_file_sets_it_all_and_the_model_outlives_the_questions(
    cli, corpus, synthetic, tmp_path
):
    shutil.copytree(corpus.utterances[0].audio.parents[1], "corpus")
    (tmp_path / "classes.txt").write_text("Nasal: m n ŋ\nStop: p t k b d ɡ\nQuiet: sil", "utf-8")
    (tmp_path / "recipe.toml").write_text(
        """stages = [
            { type = "monophones", passes = 6 },
            { type = "triphones", questions = "classes.txt", tags = [], least_gain = 99 },
            { type = "genders", passes = 1 },
        ]"""
    )
    cli(
        "train",
        "corpus",
        "--lexicon",
        synthetic / "lexicon.txt",
        "--recipe",
        "recipe.toml",
        "-o",
        "m",
    )
    (tmp_path / "classes.txt").unlink()
    assert set(senone.Model.load("m").acoustic.tree.names) == {"Nasal", "Stop", "Quiet", ""}
    cli("adapt", synthetic / "test" / "ken", "-m", "m", "-o", "adapted")
    cli("transcribe", synthetic / "test", "-m", "adapted", "-o", "heard.txt")
