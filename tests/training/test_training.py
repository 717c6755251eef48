import logging
import string
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
from spoken import TEXT, audio, quiet, real_speech, say, small_corpus, time_errors, wer, write

import senone
from senone import Model, Recipe, SenoneError
from senone.corpus import Corpus, Utterance, read_audio, utterance_from_samples
from senone.features import Deltas, Frames, FrontEnd, Mfcc, Normalise, Project
from senone.lm import estimate
from senone.runtime.arrays import offsets_of
from senone.search.weights import Weights
from senone.training import Lda, Mllt, Monophones, Sat, Triphones, Tune, load_recipe
from senone.training.stages.tuning import some_speakers
from senone.training.state import Options

MONOPHONES = Monophones(passes=8, gaussians=200)
QUICK = Recipe((MONOPHONES, Triphones(passes=3)))
MEN = ("ben", "dan", "finn", "hal", "ivan")


@pytest.fixture(scope="module")
def men(synthetic):
    utterances = senone.read_corpus(synthetic / "train").utterances
    return Corpus(tuple(each for each in utterances if each.speaker in MEN))


@pytest.fixture
def train(synthetic, men):
    def run(corpus=men, **settings):
        defaults = {"lexicon": synthetic / "lexicon.txt", "recipe": QUICK}
        return senone.train(corpus, **defaults | settings)

    return run


@pytest.fixture
def errors(synthetic, tmp_path):
    """The WER on a new man's voice, of a model that has been through its file."""

    def run(model):
        model.save(tmp_path / "checked.senone")
        test = synthetic / "test" / "ken"
        ken = [replace(each, speaker="ken") for each in senone.read_corpus(test).utterances]
        return wer(test, Model.load(tmp_path / "checked.senone").transcribe_corpus(Corpus((*ken,))))

    return run


def test_training_raises_the_likelihood_and_records_itself(trained):
    first = [value for stage, value in trained.history.likelihoods if stage == "monophones"]
    assert first[-1] > first[0] + 3 and np.diff(first).min() > -0.5
    assert trained.history.speakers == 9 and 0.05 < trained.history.hours < 0.2
    assert trained.history.recipe and not trained.history.left_out


def test_the_fast_recipe(train, errors):
    assert errors(train(recipe="fast")) < 15


@pytest.mark.parametrize("stage", ["lda", "hlda", "pca", "ica", "mllt", "sat", "reestimate"])
def test_each_stage_from_a_toml_recipe(train, errors, tmp_path, stage):
    options = ", dimensions = 30" if stage in ("lda", "hlda", "pca", "ica") else ""
    (tmp_path / "own.toml").write_text(
        'stages = [{ type = "monophones", passes = 8, gaussians = 200 }, '
        f'{{ type = "{stage}"{options} }}, {{ type = "triphones", passes = 3 }}]'
    )
    model = train(recipe=tmp_path / "own.toml")
    assert model.front_end.dimensions == (30 if options else 39)
    assert (model.unadapted is not None) == (stage == "sat")
    assert errors(model) < 20


@pytest.mark.parametrize("states", [1, 5])
def test_other_numbers_of_states(train, states):
    model = train(recipe=replace(QUICK, states=states))
    result = model.align(audio(say()), TEXT, states=True)
    assert result.text == TEXT and {len(phone.states) for phone in result.phones} == {states}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('stages = [{ type = "triphones" }]', "first stage"),
        ('stages = [{ type = "monophones", pases = 3 }]', "pases"),
        ('stages = [{ type = "monophones", passes = 0 }]', "passes"),
        ('stages = [{ type = "monophones" }, { type = "sat" }, { type = "lda" }]', "before `sat`"),
        ("stages = [\n{ type = monophones }]", "line 2"),
    ],
)
def test_a_faulty_recipe_is_refused_with_its_cause(tmp_path, text, reason):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(SenoneError, match=f"own.toml.*{reason}"):
        load_recipe(tmp_path / "own.toml")


def test_with_no_lexicon_words_are_spelled_by_their_letters(train, errors):
    model = train(lexicon=None)
    assert model.pronounce("Boxer")[0].phones == tuple("boxer")
    assert errors(model) < 25


def test_rules_spell_words(train, errors, tmp_path):
    rules = ["sh -> ʃ", "ee -> 3:", "x -> k s", *(f"{c} -> {c}" for c in string.ascii_lowercase)]
    (tmp_path / "own.rules").write_text("\n".join(rules), "utf-8")
    model = train(lexicon=None, rules=tmp_path / "own.rules")
    assert errors(model) < 25
    loaded = Model.load(tmp_path / "checked.senone")
    assert loaded.pronounce("sheex")[0].phones == ("ʃ", "3:", "k", "s")


def test_a_given_lm_is_kept(train):
    model = train(lm=estimate([TEXT.upper().split()]))
    assert model.transcribe(audio(say())).text == TEXT.upper()


def test_weights_are_tuned_on_a_development_corpus(train, synthetic):
    """In noise the sound deserves less trust than the defaults give it, as enough speech shows."""
    random, noisy = np.random.default_rng(0), []
    for each in senone.read_corpus(synthetic / "train").utterances:
        samples = read_audio(each, 16000)
        samples = samples + random.normal(0, 0.35 * samples.std(), len(samples))
        noisy.append(utterance_from_samples(samples, 16000, each.text, each.id))
    dev, recipe = Corpus(tuple(noisy)), Recipe((MONOPHONES, Tune()))
    untuned, tuned = train(recipe=recipe), train(recipe=recipe, dev=dev)
    assert tuned.weights != untuned.weights
    assert wer(dev, tuned.transcribe_corpus(dev)) < wer(dev, untuned.transcribe_corpus(dev))


@dataclass(frozen=True)
class StartFrom:
    lm_weight: float

    def run(self, state):
        return replace(state, weights=Weights(self.lm_weight))


def test_tuning_finds_a_weight_far_outside_its_first_grid(train, synthetic):
    dev, stages = senone.read_corpus(synthetic / "test"), (MONOPHONES, StartFrom(400))
    untuned, tuned = train(recipe=Recipe(stages)), train(recipe=Recipe((*stages, Tune())), dev=dev)
    assert tuned.weights.lm < 150
    assert wer(dev, tuned.transcribe_corpus(dev)) < wer(dev, untuned.transcribe_corpus(dev)) / 3


def test_a_minor_speaker_does_not_stand_for_a_few_major_ones():
    who = np.repeat([0, 1, 2], [700, 260, 40])
    held = some_speakers(who, np.full(1000, 300), 30_000, seed=0)
    assert len(held) == 100 and np.bincount(who[held])[0] > 50


@pytest.mark.parametrize("speakers", [1, 3, 20, 200])
def test_tuning_holds_out_whole_speakers_where_it_can_and_at_most_a_fifth(speakers):
    lengths = np.full(600, 500)
    who = np.arange(600) % speakers
    frames = Frames(np.zeros((0, 1)), offsets_of(lengths), who, np.zeros(0, bool), 0.01)

    def held_out(hop):
        data = SimpleNamespace(analysed=replace(frames, hop=hop))
        state = SimpleNamespace(data=data, options=Options(), has_open_vocabulary=False)
        return Tune().declare_inputs().held_out(state)

    held = held_out(0.01)
    assert 60 <= len(held) <= 120
    assert set(who[held]).isdisjoint(np.delete(who, held)) == (speakers >= 5)
    assert len(held_out(0.001)) == 0


def test_an_open_vocabulary_is_tuned_on_sentences_that_nobody_read_in_training():
    texts = np.random.default_rng(0).integers(150, size=600)
    who, lengths = np.arange(600) % 20, np.full(600, 500)
    frames = Frames(np.zeros((0, 1)), offsets_of(lengths), who, np.zeros(0, bool), 0.01)
    data = SimpleNamespace(analysed=frames, sentences=[["say", str(n)] for n in texts])
    state = SimpleNamespace(data=data, options=Options(), has_open_vocabulary=True)
    state.lexicon = SimpleNamespace(key=str)
    held = Tune(vocabulary="open").declare_inputs().held_out(state)
    assert 60 <= len(held) <= 70 and set(texts[held]).isdisjoint(np.delete(texts, held))
    closed = Tune(vocabulary="closed")
    assert not len(closed.declare_inputs().held_out(state)) and closed.run(state) is state


@pytest.mark.parametrize("seed", range(4))
def test_tuning_hears_its_minutes_however_unevenly_the_speakers_share_them(seed):
    who = np.sort(np.random.default_rng(seed).zipf(1.5, 400) % 40)
    frames = Frames(
        np.zeros((40_000, 1)), offsets_of([100] * 400), who, np.zeros(40_000, bool), 0.01
    )
    front_end = SimpleNamespace(hop=0.01)
    data = SimpleNamespace(analysed=frames, front_end=front_end, held_out=np.arange(400))
    assert 300 <= len(Tune(minutes=5)._sample(data)) <= 310


def test_the_model_depends_on_the_seed_and_not_on_the_threads(train, synthetic, tmp_path):
    recipe = Recipe((MONOPHONES, Lda(), Mllt(1), Sat(1), Triphones(passes=3)))

    def saved(jobs, seed):
        with senone.using_jobs(jobs):
            train(synthetic / "train", recipe=recipe, seed=seed).save(tmp_path / "model")
        return (tmp_path / "model").read_bytes()

    assert saved(1, 0) == saved(2, 0) != saved(2, 1)


def test_one_utterance_is_enough_for_the_default_recipe(train, tmp_path):
    model = train(write(tmp_path / "only.wav", say()), recipe="standard")
    model.save(tmp_path / "model")
    assert model.transcribe(audio(say())).text == model.align(audio(say()), TEXT).text == TEXT


def test_a_constant_feature(train, errors):
    with_zero = Project(np.vstack([np.eye(39), np.zeros(39)]))
    front_end = FrontEnd(steps=(Normalise(), Deltas(), with_zero))
    stages = (MONOPHONES, Mllt(1), Lda(stack=0), Sat(1), Triphones(passes=3))
    assert errors(train(recipe=Recipe(stages, front_end))) < 20


def test_a_phone_with_no_frames(train, errors, synthetic, tmp_path):
    lexicon = (synthetic / "lexicon.txt").read_text("utf-8") + "bach\tb ɑː x\n"
    (tmp_path / "lexicon.txt").write_text(lexicon, "utf-8")
    model = train(lexicon=tmp_path / "lexicon.txt")
    assert errors(model) < 20
    result = model.align(audio(say()), TEXT.replace("box", "bach"))
    assert result.words[4].phones[-1].label == "x" and np.isfinite(result.score)


def test_audio_of_zeros_alone_is_refused(train, tmp_path):
    for name in "ab":
        write(tmp_path / f"{name}.wav", quiet(3, 0), TEXT)
    with pytest.raises(SenoneError, match=r"a\.wav has no speech"):
        train(tmp_path)


def test_each_utterance_may_have_its_own_speaker(train, errors, men):
    many = Corpus(tuple(replace(u, speaker=str(n)) for n, u in enumerate(men.utterances)))
    model = train(many, recipe=Recipe((MONOPHONES, Sat(), Triphones(passes=3))))
    assert model.history.speakers == len(men.utterances) and errors(model) < 20


def test_unknown_words_and_wrong_transcripts_spoil_nothing(train, errors, men, caplog):
    utterances = [
        replace(u, text=u.text.replace("green", "зелёный").replace("window", "windoe"))
        for u in men.utterances[1:]
    ]
    utterances.append(replace(men.utterances[0], text=TEXT))
    with caplog.at_level(logging.WARNING):
        model = train(Corpus(tuple(utterances)))
    assert "зелёный" in caplog.text and "windoe" in caplog.text
    assert errors(model) < 25


def test_a_lexicon_of_other_words_is_refused_before_any_audio_is_read(train, tmp_path):
    (tmp_path / "lexicon.txt").write_text("kasten k a s t e n\n")
    corpus = Corpus((Utterance("a", "a", tmp_path / "missing.wav", "a", TEXT),))
    with pytest.raises(SenoneError, match="almost none"):
        train(corpus, lexicon=tmp_path / "lexicon.txt")


def test_a_narrow_band_corpus_gives_a_narrow_band_model(train, synthetic, tmp_path):
    for path in sorted(small_corpus(synthetic, tmp_path, ["ben"]).rglob("*.lab")):
        write(path.with_suffix(".wav"), say(path.read_text().strip(), rate=8000))
    model = train(tmp_path)
    assert model.front_end.rate == 8000
    assert time_errors(model.align(audio(say()), TEXT).words, say().words).mean() < 0.06


def test_real_speech(shared):
    folder = shared / "corpora" / "an4"
    model = senone.train(real_speech(folder, "train"), lexicon=folder / "lexicon.txt")
    results = model.recogniser(folder / "lm.arpa").transcribe_corpus(real_speech(folder, "dev"))
    assert wer(real_speech(folder, "dev"), results) < 14


def test_a_hop_of_20_ms(train, errors):
    recipe = replace(
        load_recipe("standard"), front_end=FrontEnd(Mfcc(window=0.04, hop=0.02)), states=2
    )
    model = train(recipe=recipe)
    assert errors(model) < 20
    assert model.history.hours == pytest.approx(train().history.hours, rel=0.03)
