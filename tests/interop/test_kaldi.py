"""Kaldi's models: against brute force, against the model that they came from, and against Kaldi."""

import itertools
from dataclasses import replace

import kaldi_native_fbank as knf
import numpy as np
import pytest
import soundfile
from kaldi_files import (
    CENTRE,
    LEFT,
    PDF_CLASS,
    RIGHT,
    System,
    encode,
    files_of,
    kaldi,
    pdf_of,
    write,
)
from scipy.special import logsumexp
from scipy.stats import norm
from windows import ENCODINGS, resave

import senone
from senone import SenoneError
from senone.acoustic import score_frames
from senone.acoustic.inventory import STATE
from senone.corpus import Utterance
from senone.features import Deltas, FrontEnd, Mfcc, Normalise, Pitch, Plp
from senone.features.ark import read_kaldi_features, write_kaldi_features
from senone.lexicon import Lexicon, Pronunciation
from senone.recognition.vocabulary import word_table
from senone.search.transcripts import Transcripts
from senone.search.word_table import Pauses
from senone.training import Lda, Monophones, Sat, Triphones

CONF = {"mfcc.conf": "--use-energy=false"}
WORDS = {"a": "a", "ab": "a b", "cab": "c a b", "c": "c", "bacca": "b a c c a"}
LEXICON = Lexicon({word: [Pronunciation(tuple(text.split()))] for word, text in WORDS.items()})


def imported(folder, system=None, binary=True, lexicon=None, **files):
    system = system or System.random(0)
    return senone.import_model(write(folder, system.files(binary) | CONF | files), lexicon=lexicon)


def log_likelihoods(mixtures, frames):
    each = norm.logpdf(frames[:, None], mixtures.means, np.sqrt(mixtures.variances)).sum(2)
    parts = np.split(each + np.log(mixtures.weights), mixtures.offsets[1:-1], axis=1)
    return np.column_stack([logsumexp(part, axis=1) for part in parts])


@pytest.mark.parametrize("binary", [True, False])
def test_each_pdf_keeps_its_number_and_its_likelihoods(tmp_path, binary):
    system, frames = System.random(1), np.random.default_rng(0).normal(0, 4, (20, 39))
    scorer = imported(tmp_path, system, binary).acoustic.mixtures.scorer
    wanted = log_likelihoods(system.mixtures, frames)
    found = score_frames(scorer, frames.astype(np.float32))
    assert np.abs(found[:, : wanted.shape[1]] - wanted).max() < 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_every_state_of_a_sentence_gets_the_pdf_that_the_tree_gives(tmp_path, seed):
    """The random trees also ask for the position of a neighbour in its word."""
    positional = seed % 3 > 0
    system = System.random(seed, **{} if positional else {"marks": ("",)})
    acoustic = imported(tmp_path, system, binary=seed < 3).acoustic
    words = np.random.default_rng(seed).choice(list(WORDS), 12).tolist()

    def spelled(word):
        phones = WORDS[word].split()
        marks = ["_S"] if len(phones) == 1 else ["_B", *["_I"] * (len(phones) - 2), "_E"]
        return [system.number(p + mark * positional) for p, mark in zip(phones, marks, strict=True)]

    wanted, silence = set(), [system.number("sil")]
    for n, word in enumerate(words):
        lefts = [silence, *map(spelled, words[max(n - 1, 0) : n])]
        rights = [silence, *map(spelled, words[n + 1 : n + 2])]
        for left, right in itertools.product(lefts, rights):
            row = [left[-1], *spelled(word), right[0]]
            for place, state in itertools.product(range(len(row) - 2), range(3)):
                event = dict(zip((LEFT, CENTRE, RIGHT), row[place:], strict=False))
                pdf = pdf_of(system.tree, event | {PDF_CLASS: state})
                mean = system.mixtures.means[system.mixtures.offsets[pdf], 0]
                wanted.add((n, place, state, round(float(mean), 2)))

    graph = Transcripts.of([LEXICON.look_up(words)], acoustic.inventory, Pauses()).graph()
    contexts, phones = graph.contexts[graph.state_contexts], graph.state_phones
    means = acoustic.mixtures.means[acoustic.mixtures.offsets[acoustic.tree.senones(contexts)], 0]
    places = graph.words.places[graph.phones.nodes[phones]]
    rows = zip(places, graph.phones.places[phones], contexts[:, STATE], means, strict=True)
    assert {(*row, round(float(mean), 2)) for *row, mean in rows if row[0] >= 0} == wanted


@pytest.mark.parametrize(("context", "key", "side"), [((2, 1), 0, LEFT), ((2, 0), 1, RIGHT)])
def test_biphones_ask_about_their_own_side(tmp_path, context, key, side):
    system = System.random(0, marks=("",))
    tree = (context[1], {1, 2}, 0, (key, {system.number("b")}, 1, 2))
    acoustic = imported(tmp_path, replace(system, tree=tree, context=context)).acoustic
    a, b = map(acoustic.inventory.number, "ab")
    hmms = np.array([[b, a, a, 0], [a, a, b, 0]])
    senones = acoustic.tree.senones(acoustic.inventory.state_contexts(hmms))[::3]
    assert senones.tolist() == ([1, 2] if side == LEFT else [2, 1])


def test_word_pieces_get_the_units_of_their_place_in_the_word(tmp_path):
    model = imported(tmp_path, lexicon=LEXICON)
    table = word_table(model.system(), ["cab+", "+ab+", "+ab"])
    names = [model.acoustic.inventory.units[unit] for unit in table.units[2:]]
    assert names == ["c_B", "a_I", "b_I", "a_I", "b_I", "a_I", "b_E"]


def test_arcs_weigh_as_in_kaldi_and_a_shared_pdf_keeps_each_states_own(tmp_path):
    skipping = [{0: 0.5, 1: 0.25, 2: 0.25}, {1: 0.75, 2: 0.25}]
    trained = {
        (3, 0): [0.6, 0.3, 0.1],
        (4, 0): [0.2, 0.4, 0.4],
        (3, 1): [0.9, 0.1],
        (4, 1): [0.7, 0.3],
    }
    system = replace(
        System.random(0, marks=("",), speech=skipping),
        tree=(CENTRE, {1, 2}, 0, 1),
        trained=lambda phone, state, _: trained.get((phone, state)),
    )
    acoustic = imported(tmp_path, system).acoustic
    hmms = np.array([[0, acoustic.inventory.number(phone), 0, 0] for phone in "ab"])
    a0, a1, b0, b1 = acoustic.tree.senones(acoustic.inventory.state_contexts(hmms))
    assert np.allclose(acoustic.transitions[a0], np.log([0.6, 0.4 * 0.75**10, 0.4 * 0.25**10]))
    assert np.allclose(acoustic.transitions[b0], np.log([0.2, 0.8 * 0.5**10, 0.8 * 0.5**10]))
    # The untrained `c` has no say in the mean.
    assert a1 == b1 and np.allclose(acoustic.transitions[a1, :2], np.log([0.8, 0.2]))
    means = acoustic.mixtures.means[acoustic.mixtures.offsets[[a0, a1, b0]]]
    assert (means == means[0]).all()


@pytest.fixture(scope="module")
def sat(synthetic):
    """One of our models on Kaldi's features, and its files in Kaldi's formats."""
    front_end = FrontEnd(
        Mfcc(noise_floor=None, dither=1), (Normalise(pauses=True), Deltas()), 16000
    )
    recipe = senone.Recipe((Monophones(), Triphones(), Lda(), Sat()), front_end)
    model = senone.train(synthetic / "train", lexicon=synthetic / "lexicon.txt", recipe=recipe)
    return model, files_of(model)


def test_a_recipe_folder_is_an_ordinary_model(sat, synthetic, cli, tmp_path):
    original, files = sat
    write(tmp_path / "exp/tri3", files), write(tmp_path / "conf", CONF)
    senone.lm.write_arpa(original.lm, "lm.arpa")
    cli("import", "exp/tri3", "--lexicon", synthetic / "lexicon.txt", "--lm", "lm.arpa", "-o", "m")
    assert "Imported from   Kaldi" in cli("inspect", "m", "--units").stdout
    model, test = senone.load("m"), synthetic / "test"
    assert model.unadapted is not None and model.pronounce("unlisted")
    assert "Imported from   Kaldi" in cli("inspect", "exp/tri3").stdout

    times = senone.score_boundaries(original.align_corpus(test), model.align_corpus(test))
    assert times.words.within[20] > 90
    most = senone.score(test, original.transcribe_corpus(test)).wer + 5
    assert senone.score(test, model.transcribe_corpus(test)).wer <= most < 50
    senone.adapt(model, test).save("adapted")
    assert senone.score(test, senone.load("adapted").transcribe_corpus(test)).wer <= most


def test_a_folder_of_stages_names_them(sat, tmp_path):
    write(tmp_path / "exp/tri3", sat[1])
    with pytest.raises(SenoneError, match=r"in subfolders; name .*tri3"):
        senone.import_model(tmp_path / "exp")


def noise(tmp_path, count=8000, rate=16000):
    samples = (np.random.default_rng(0).normal(0, 900, count) * np.hanning(count)).astype(np.int16)
    soundfile.write(tmp_path / "u.wav", samples, rate)
    return samples, Utterance("u", "s", tmp_path / "u.wav", "u")


@pytest.mark.parametrize("count", [7999, 8079, 8080, 8001])
def test_frames_are_kaldis_when_edges_are_not_snipped(tmp_path, count):
    conf = (
        "--snip_edges=false # as in MFA\r\n\r\n--dither=0\r\n--energy-floor=1e5\r\n--high-freq=-200"
    )
    front_end = imported(tmp_path, **{"mfcc.conf": "\ufeff" + conf}).front_end
    samples, utterance = noise(tmp_path, count)
    options = knf.MfccOptions()
    options.frame_opts.snip_edges, options.frame_opts.dither = False, 0
    options.energy_floor, options.mel_opts.high_freq = 1e5, -200
    peer = knf.OnlineMfcc(options)
    peer.accept_waveform(16000, samples.astype(float).tolist())
    peer.input_finished()
    wanted = np.array([peer.get_frame(t) for t in range(peer.num_frames_ready)])
    found = front_end.apply(front_end.analyse([utterance]).frames).values[:, :13]
    assert found.shape == wanted.shape
    assert np.abs(found - (wanted - wanted.mean(0)))[5:-5].max() < 0.01
    assert np.allclose(front_end.boundary_times([0, 7]), [0, 0.07])


def test_long_audio_has_the_same_centred_frames(tmp_path, monkeypatch):
    utterance, front_end = (
        noise(tmp_path, 4 * 22050 + 77, 22050)[1],
        FrontEnd(Mfcc(centred=True), (), 22050),
    )
    whole = front_end.analyse([utterance]).frames.values
    monkeypatch.setattr("senone.features.extraction._LONG", 2)
    monkeypatch.setattr("senone.features.extraction._PIECE", 1)
    assert np.allclose(front_end.analyse([utterance]).frames.values, whole, atol=1e-3)


def test_dither_lifts_digital_silence_as_noise_in_the_samples_would(tmp_path):
    def mean(samples, dither):
        soundfile.write(tmp_path / "u.wav", samples / 32768, 16000, "FLOAT")
        front_end = FrontEnd(Mfcc(noise_floor=None, dither=dither, energy=True), (), 16000)
        utterance = Utterance("u", "s", tmp_path / "u.wav", "u")
        return front_end.analyse([utterance]).frames.values.mean(0)

    hiss = np.random.default_rng(0).normal(0, 3, 80_000)
    assert np.abs(mean(0 * hiss, 3) - mean(hiss, 0)).max() < 1.5


def test_options_beside_the_model_shape_its_steps(tmp_path, caplog):
    system = System.random(0, dimensions=26)
    files = {"cmvn_opts": "--norm-vars=true", "delta_opts": "--delta-order=1 --delta-window=3"}
    front_end = senone.import_model(write(tmp_path, system.files() | files)).front_end
    assert front_end.steps == (Normalise(variance=True, pauses=True), Deltas(1, 3))
    assert "no mfcc.conf" in caplog.text and not front_end.analysis.energy
    write(tmp_path, {"conf/plp.conf": "--sample-frequency=8000"})
    front_end = senone.import_model(tmp_path / "final.mdl").front_end
    assert isinstance(front_end.analysis, Plp) and front_end.rate == 8000


def test_pitch_conf_counts_where_the_dimensions_ask_for_pitch(tmp_path):
    conf = {"conf/pitch.conf": "--sample-frequency=16000\n--max-f0=500"}
    assert isinstance(imported(tmp_path, **conf).front_end.analysis, Mfcc)
    front_end = imported(tmp_path, System.random(0, dimensions=48)).front_end
    assert front_end.analysis.analyses[1] == Pitch(max_f0=500, level_reach=None)
    assert front_end.steps == (Normalise(pauses=True), Deltas())
    write(tmp_path, {"conf/pitch.conf": "--lowpass-cutoff=1500"})
    with pytest.raises(SenoneError, match=r"pitch\.conf, line 1: .* cannot be reproduced"):
        senone.import_model(tmp_path)


def _swapped(old, new, binary=False):
    return {"final.mdl": System.random(0).model_file(binary).replace(old, new, 1)}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (lambda: System.random(0, dimensions=48).files(), "pitch"),
        (lambda: {"final.mat": encode([np.ones((39, 16 * 9))], True)}, "pitch"),
        (lambda: {"final.mat": encode([np.ones((39, 13 * 7))], True)}, "117 dimensions where 91"),
        (lambda: {"mfcc.conf": "\n--htk-compat=true"}, r"line 2: the option '--htk-compat"),
        (lambda: {"mfcc.conf": "--window-type=sine"}, "sine' cannot be reproduced"),
        (lambda: {"mfcc.conf": "--raw-energy=false"}, "raw-energy"),
        (lambda: {"mfcc.conf": "--low-freq=low"}, "a value like 20"),
        (lambda: {"mfcc.conf": "--num-mel-bins=9999"}, "filters must be"),
        (lambda: {"final.fmpe": ""}, "fMMI"),
        (lambda: _swapped(b"<DIMENSION>", b"<Nnet3>", True), "a neural network"),
        (lambda: _swapped(b"<PdfClass>", b"<ForwardPdfClass>"), "chain models"),
        (lambda: _swapped(b"<State> 1 <PdfClass> 1", b"<State> 1"), "emits nothing"),
        (lambda: {"tree": replace(System.random(0), context=(5, 2)).tree_file()}, "of 5 phones"),
        (lambda: {"tree": System.random(5).tree_file()}, "the tree does not fit"),
        (lambda: {"phones.txt": System.random(0, "ab").symbols()}, "phones does not fit"),
        (lambda: {"phones.txt": "<eps> 0\nsil"}, "line 2: expected a symbol"),
        (lambda: {"final.alimdl": System.random(5).model_file()}, "number of pdfs"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(tmp_path, files, message):
    with pytest.raises(SenoneError, match=message):
        imported(tmp_path, **files())


def test_a_lexicon_loses_a_few_words_of_other_phones_but_not_most(tmp_path, caplog):
    other = Lexicon({"x": [Pronunciation(("a", "x"))]})
    assert imported(tmp_path, lexicon=LEXICON.merged(other)).lexicon.spellings == LEXICON.spellings
    assert "lacks the phones x, so" in caplog.text and "in 1 words: x" in caplog.text
    with pytest.raises(SenoneError, match=r"lacks: x\. .* phones: spn a b c$"):
        imported(tmp_path, lexicon=other)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("name", ["final.mdl", "tree"])
def test_a_cut_file_is_refused(tmp_path, name, binary):
    system, random = System.random(0, "a", ("",), dimensions=3), np.random.default_rng(0)
    files = system.files(binary) | {"mfcc.conf": "--num-ceps=1"}
    whole = files[name]
    senone.import_model(write(tmp_path, files))
    for _ in range(25):
        with pytest.raises(SenoneError):
            senone.import_model(write(tmp_path, {name: whole[: random.integers(len(whole) - 2)]}))


def test_a_very_deep_tree_needs_no_deep_stack(tmp_path):
    depth, system = 5000, replace(System.random(0, "a", ("",)), tree=0)
    tree = f"ContextDependency 3 1 ToPdf {'SE 0 [ 1 ] { CE 0 ' * depth} CE 0 {'} ' * depth}"
    assert imported(tmp_path, system, tree=tree + "EndContextDependency").acoustic.tree.asks(0)


@pytest.mark.parametrize("binary", [True, False])
def test_kaldi_gives_the_same_likelihoods(tmp_path, binary):
    write(tmp_path / "ours", System.random(2).files(not binary))
    folder = write(tmp_path / "theirs", CONF | {"phones.txt": System.random(2).symbols()})
    for program, name in (("gmm-copy", "final.mdl"), ("copy-tree", "tree")):
        kaldi(program, f"--binary={str(binary).lower()}", tmp_path / "ours" / name, folder / name)
    frames = np.random.default_rng(0).normal(0, 4, (20, 39)).astype(np.float32)
    write_kaldi_features(tmp_path / "in.scp", [("u", frames)])
    kaldi(
        "gmm-compute-likes",
        folder / "final.mdl",
        f"scp:{tmp_path}/in.scp",
        f"ark:{tmp_path}/out.ark",
    )
    wanted = read_kaldi_features(tmp_path / "out.ark")["u"]
    found = score_frames(senone.import_model(folder).acoustic.mixtures.scorer, frames)
    assert np.abs(found[:, : wanted.shape[1]] - wanted).max() < 1e-3


@pytest.mark.parametrize("kind", ["mfcc", "plp"])
@pytest.mark.parametrize(
    "options", ["--use-energy=false", "--snip-edges=false\n--subtract-mean=true"]
)
def test_kaldi_gives_the_same_features(tmp_path, kind, options):
    utterance = noise(tmp_path)[1]
    files = {f"{kind}.conf": f"--dither=0\n{options}", "cmvn_opts": "--norm-means=false"}
    write(tmp_path, System.random(0).files() | files | {"wav.scp": f"u {utterance.audio}\n"})
    places = f"scp:{tmp_path}/wav.scp", f"ark:{tmp_path}/out.ark"
    kaldi(f"compute-{kind}-feats", f"--config={tmp_path}/{kind}.conf", *places)
    front_end = senone.import_model(tmp_path).front_end
    found = front_end.apply(front_end.analyse([utterance]).frames).values[:, :13]
    assert np.abs(found - read_kaldi_features(tmp_path / "out.ark")["u"]).max() < 0.01


@ENCODINGS
def test_text_files_saved_on_windows_give_the_same_model(tmp_path, encoding):
    matrix = encode([np.random.default_rng(0).normal(0, 0.03, (39, 65))], False)
    files = {"final.mat": matrix, "splice_opts": "--left-context=2 --right-context=2\n"}
    imported(folder := tmp_path / "tri", binary=False, **files).save(tmp_path / "clean")
    resave(encoding, *folder.iterdir())
    for path in (folder, folder / "final.mdl"):
        senone.import_model(path).save(tmp_path / "windows")
        assert (tmp_path / "windows").read_bytes() == (tmp_path / "clean").read_bytes()
