"""The analyses against kaldi-native-fbank, HTK's own files and slow textbook versions."""

import kaldi_native_fbank as knf
import numpy as np
import pytest
import soundfile
from scipy.linalg import solve_toeplitz

from senone.corpus.utterance import Utterance
from senone.features import Deltas, Fbank, FrontEnd, Mfcc, Plp, Streams
from senone.features.mel import mel_filters
from senone.runtime.errors import SenoneError


def features(analysis, utterance, rate=16000, steps=()):
    front_end = FrontEnd(analysis, steps, rate)
    return front_end.apply(front_end.analyse([utterance]).frames).values


def kaldi(analysis, samples, rate):
    is_mfcc = isinstance(analysis, Mfcc)
    options, details = knf.MfccOptions() if is_mfcc else knf.FbankOptions(), analysis.details
    options.use_energy = analysis.energy
    frame, mel = options.frame_opts, options.mel_opts
    frame.dither, frame.samp_freq, frame.preemph_coeff = 0, rate, analysis.preemphasis
    frame.frame_length_ms, frame.frame_shift_ms = 1000 * analysis.window, 1000 * analysis.hop
    frame.window_type = details.taper.replace("hann", "hanning")
    frame.remove_dc_offset = details.remove_dc
    mel.num_bins, mel.low_freq, mel.high_freq = details.filters, details.low, analysis.high or 0
    if is_mfcc:
        options.num_ceps, options.cepstral_lifter = analysis.cepstra, analysis.lifter
    else:
        options.use_power = details.power
    computer = (knf.OnlineMfcc if is_mfcc else knf.OnlineFbank)(options)
    computer.accept_waveform(rate, (samples.astype(np.float32) * 32768).tolist())
    computer.input_finished()
    return np.array([computer.get_frame(t) for t in range(computer.num_frames_ready)])


@pytest.mark.parametrize(
    ("kind", "rate", "settings"),
    [
        (Mfcc, 16000, {}),
        (Mfcc, 16000, {"energy": True}),
        (Mfcc, 8000, {"taper": "hamming", "lifter": 0}),
        (Mfcc, 22050, {"filters": 40, "cepstra": 20, "low": 100, "high": 7600}),
        (Mfcc, 16000, {"window": 0.032, "hop": 0.002, "remove_dc": False}),
        (Fbank, 16000, {"filters": 80}),
        (Fbank, 44100, {"power": False, "energy": True, "taper": "hann"}),
        (Fbank, 8000, {"window": 0.008, "hop": 0.02, "filters": 8, "taper": "rectangular"}),
    ],
)
def test_agrees_with_kaldi(voice, record, kind, rate, settings):
    analysis, samples = kind(noise_floor=None, **settings), voice(1.037, rate)
    ours = features(analysis, record(samples, rate), rate)
    np.testing.assert_allclose(ours, kaldi(analysis, samples, rate), atol=1e-3, rtol=0)


def test_agrees_with_kaldi_on_real_speech(shared):
    path, analysis = shared / "formats/htk-features/test.wav", Mfcc(noise_floor=None)
    ours = features(analysis, Utterance("u", "s", path, "u"))
    np.testing.assert_allclose(ours, kaldi(analysis, *soundfile.read(path)), atol=1e-3, rtol=0)


@pytest.mark.parametrize("warp", [0.85, 1.15])
def test_warps_as_kaldi_does(warp):
    options = knf.MelBanksOptions()
    options.num_bins = 23
    theirs = knf.MelBanks(options, knf.FrameExtractionOptions(), warp).get_matrix()
    np.testing.assert_allclose(mel_filters(Fbank(warp=warp), 16000)[0], theirs[:, :256], atol=1e-4)


@pytest.mark.parametrize(
    ("conf", "output"),
    [(f"hcopy{n}", f"fea_htk.{n}") for n in range(1, 7)]
    + [(f"fbank{n}", f"fbank_htk.{n}") for n in range(1, 5)]
    + [("plp1", "plp_htk.1")],
)
def test_agrees_with_htk(shared, conf, output):
    folder = shared / "formats/htk-features"
    lines = (x.split("#")[0].split() for x in (folder / f"{conf}.conf").read_text().splitlines())
    htk = {line[0]: line[2] for line in lines if line}
    kind, *qualifiers = htk["TARGETKIND"].split("_")
    analysis = {"MFCC": Mfcc, "FBANK": Fbank, "PLP": Plp}[kind](
        convention="htk",
        noise_floor=None,
        power=htk["USEPOWER"] == "T",
        filters=int(htk["NUMCHANS"]),
        low=float(htk["LOFREQ"]),
        high=float(htk["HIFREQ"]),
        preemphasis=float(htk["PREEMCOEF"]),
        warp=float(htk.get("WARPFREQ", 1)),
        energy="E" in qualifiers,
    )
    steps = (Deltas(2 if "A" in qualifiers else 0),)
    ours = features(analysis, Utterance("u", "s", folder / "test.wav", "u"), steps=steps)
    theirs = np.fromfile(folder / f"test.wav.{output}", ">f4", offset=12)
    np.testing.assert_allclose(ours, theirs.reshape(-1, ours.shape[1]), atol=1e-2, rtol=0)


def test_htk_mfcc_by_the_book(voice, record):
    samples, analysis = voice(0.3), Mfcc(convention="htk", noise_floor=None)
    frames = np.lib.stride_tricks.sliding_window_view(32768 * samples, 400)[::160]
    frames = frames - 0.97 * np.column_stack([frames[:, 0], frames[:, :-1]])
    magnitudes = np.abs(np.fft.rfft(frames * np.hamming(400), 512))[:, :256]
    logs = np.log(magnitudes @ mel_filters(analysis, 16000).weights.T)
    orders = np.array([*range(1, 13), 0])
    cepstra = logs @ np.cos(np.pi / 20 * np.outer(np.arange(20) + 0.5, orders)) * np.sqrt(2 / 20)
    expected = cepstra * (1 + 11 * np.sin(np.pi * orders / 22))
    np.testing.assert_allclose(features(analysis, record(samples)), expected, atol=1e-3)


def test_plp_is_the_cepstrum_of_the_best_all_pole_model(voice, record):
    utterance, analysis = record(voice(0.2)), Plp(noise_floor=None, order=8, cepstra=15, lifter=0)
    square = mel_filters(analysis, 16000).centres ** 2
    weights = square**2 * (square + 1200**2) / ((square + 400**2) ** 2 * (square + 3100**2))
    bands = np.exp(features(Fbank(noise_floor=None), utterance).astype(float))
    for band, ours in zip(bands, features(analysis, utterance), strict=True):
        lags = np.fft.irfft(np.pad((band * weights) ** 0.33, 1, "edge"))
        predictor = solve_toeplitz(lags[:8], lags[1:9])
        response = np.abs(np.fft.rfft([1, *-predictor], 4096)) ** 2
        spectrum = (lags[0] - predictor @ lags[1:9]) / response
        np.testing.assert_allclose(ours, np.fft.irfft(np.log(spectrum))[:15], atol=1e-4)


def test_streams_share_their_frames_centres(voice, record):
    samples, short, long = voice(), Mfcc(window=0.01, noise_floor=None), Plp(noise_floor=None)
    joined = features(Streams((short, long)), record(samples))
    np.testing.assert_allclose(joined[:, 13:], features(long, record(samples)), atol=1e-4)
    np.testing.assert_allclose(
        joined[:, :13], features(short, record(samples[120:-120])), atol=1e-4
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Mfcc(window=25), "window .in seconds."),
        (lambda: Mfcc(hop=float("nan")), "hop"),
        (lambda: Mfcc(cepstra=24), "cepstra"),
        (lambda: Plp(order=40), "order"),
        (lambda: Fbank(convention="HTK"), "did you mean 'htk'"),
        (lambda: Streams((Mfcc(), Mfcc(hop=0.005))), "same hop"),
        (lambda: FrontEnd(Mfcc(high=7600), rate=8000), "at most 4000"),
        (lambda: FrontEnd(Fbank(filters=200), rate=8000), "fewer filters"),
        (lambda: FrontEnd(Mfcc(low=300, warp=0.9), rate=8000), "warp_low"),
        (lambda: FrontEnd(rate=16), "rate .in Hz."),
    ],
)
def test_refuses_impossible_settings(make, message):
    with pytest.raises(SenoneError, match=message):
        make()
