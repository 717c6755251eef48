import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from senone.corpus import Utterance, audio_info, read_audio, utterance_from_samples
from senone.runtime.errors import SenoneError


def tone(rate, seconds=1.0, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def of(path, **settings):
    return Utterance("u", "s", path, "u", **settings)


@pytest.mark.parametrize(
    ("format", "subtype", "rate", "channels", "tolerance"),
    [
        ("WAV", "PCM_16", 16000, 1, 1e-4),
        ("WAV", "PCM_24", 48000, 2, 1e-3),
        ("WAV", "PCM_U8", 8000, 1, 2e-2),
        ("WAV", "FLOAT", 22050, 1, 1e-3),
        ("FLAC", "PCM_16", 44100, 2, 1e-3),
        ("NIST", "PCM_16", 16000, 1, 1e-4),
        ("MP3", "MPEG_LAYER_III", 44100, 1, 5e-2),
        ("OGG", "OPUS", 48000, 1, 5e-2),
    ],
)
def test_any_format_gives_the_same_sound(tmp_path, format, subtype, rate, channels, tolerance):
    path = tmp_path / "named.wav"
    soundfile.write(path, np.tile(tone(rate)[:, None], channels), rate, subtype, format=format)
    samples = read_audio(of(path), 16000)
    assert samples.dtype == np.float32 and samples.shape == (16000,)
    np.testing.assert_allclose(samples[800:-800], tone(16000)[800:-800], atol=tolerance)
    info = audio_info(of(path))
    assert (info.rate, info.channels, info.duration) == (rate, channels, 1.0)


def test_long_audio_does_not_drift_and_takes_the_memory_of_the_result(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile(tone(22050, 120)[:, None], 2), 22050)
    tracemalloc.start()
    samples = read_audio(of(tmp_path / "a.wav"), 16000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * samples.nbytes
    np.testing.assert_allclose(samples[200:-200], tone(16000, 120)[200:-200], atol=1e-3)


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_spans_and_channels(tmp_path, name):
    both = np.random.default_rng(0).integers(-30000, 30000, (16000, 2), dtype=np.int16)
    path = tmp_path / name
    soundfile.write(path, both, 8000)
    span = of(path, start=0.5, end=1.25, channel=1)
    np.testing.assert_array_equal(read_audio(span, 8000), both[4000:10000, 1] / 32768)
    np.testing.assert_array_equal(read_audio(of(path), 8000), both.mean(axis=1) / 32768)
    assert audio_info(span).duration == 0.75
    assert audio_info(of(path, start=1.0, end=2.2)).duration == 1.0
    with pytest.raises(SenoneError, match="not within the 2 s"):
        read_audio(of(path, start=1.0, end=3.0), 8000)
    with pytest.raises(SenoneError, match="no channel 3"):
        read_audio(of(path, channel=2), 8000)


def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, tone(16000), 16000)
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    assert len(read_audio(of(path), 16000)) == 16000


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_samples_that_are_no_numbers_are_refused(tmp_path, value, rate):
    samples = tone(16000)
    samples[5000] = value
    soundfile.write(tmp_path / "a.wav", samples, 16000, "FLOAT")
    with pytest.raises(SenoneError, match="NaN or infinite"):
        read_audio(of(tmp_path / "a.wav"), rate)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"some text" * 20, "convert it to WAV"),
        (b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n", "shorten"),
    ],
)
def test_unreadable_files_say_why(tmp_path, content, reason):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(SenoneError, match=rf"a\.wav: .*{reason}"):
        audio_info(of(tmp_path / "a.wav"))


def test_real_sphere_files(shared):
    folder = shared / "formats/sphere"
    assert len(read_audio(of(folder / "123_2alaw.sph", channel=1), 20000)) == 37120
    plain = read_audio(of(folder / "123_2alaw.sph", channel=0), 20000)
    assert np.corrcoef(plain, read_audio(folder / "123_1pcle_shn.sph", 20000))[0, 1] > 0.999
    with pytest.raises(SenoneError, match="shorten"):
        read_audio(folder / "123_1ulaw_shn.sph", 16000)


def test_samples_in_memory():
    sound = tone(8000)
    stereo = np.column_stack([sound, sound])
    for values in (
        sound,
        list(sound),
        stereo,
        np.int16(sound * 32768),
        np.uint8(sound * 128 + 128),
    ):
        samples = read_audio(utterance_from_samples(values, 8000), 16000)
        np.testing.assert_allclose(samples[200:-200], tone(16000)[200:-200], atol=2e-2)
    loud = read_audio(utterance_from_samples(sound * 32768, 8000), 8000)
    np.testing.assert_allclose(loud / 32768, sound, atol=1e-4)
    with pytest.raises(SenoneError, match="frames first"):
        utterance_from_samples(stereo.T, 8000)


def test_limits():
    endless = np.broadcast_to(np.int16(0), 13 * 3600 * 8000)
    with pytest.raises(SenoneError, match="limit of 12 hours"):
        read_audio(utterance_from_samples(endless, 8000), 8000)
    with pytest.raises(SenoneError, match="rate of 16 Hz"):
        read_audio(utterance_from_samples(np.zeros(100), 16), 8000)
    with pytest.raises(SenoneError, match="no samples"):
        read_audio(utterance_from_samples([], 8000), 8000)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_parts_of_an_over_range_file_keep_one_gain(tmp_path, rate):
    soundfile.write(tmp_path / "a.wav", np.r_[4 * tone(16000), 40 * tone(16000)], 16000, "FLOAT")
    parts = (read_audio(of(tmp_path / "a.wav", start=n, end=n + 1), rate) for n in (0, 1))
    assert [part[100:-100].max() for part in parts] == pytest.approx([2, 20], rel=0.01)


@pytest.mark.parametrize("signs", [(1, -1), (-1, 1), (1, 1, -1, -1), (1, 1)])
@pytest.mark.parametrize("name", [None, "a.wav", "a.flac", "a.ogg"])
def test_an_inverted_channel_does_not_cancel_the_other(tmp_path, name, signs):
    rng = np.random.default_rng(0)
    sound = np.r_[np.zeros(160000), tone(8000), np.zeros(8000)]
    channels = sound[:, None] * signs + rng.normal(0.1, 0.003, (len(sound), len(signs)))
    if name:
        soundfile.write(tmp_path / name, channels, 8000)
    whole = of(tmp_path / name) if name else utterance_from_samples(channels, 8000)
    for start in (0, 19.5):
        mono = read_audio(replace(whole, start=start), 8000)
        expected = signs[0] * sound[round(8000 * start) :]
        assert np.std(mono - expected) < 0.01


def test_reading_leaves_the_users_samples_alone():
    values = np.float32(np.c_[tone(8000), -tone(8000)])
    for given in (values, values[:, 0]):
        before = given.copy()
        read_audio((given, 8000), 8000)[:] = 0
        np.testing.assert_array_equal(given, before)


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("title", ["", "A chunk before the samples"])
def test_a_plain_wav_gives_libsndfiles_samples_without_it(tmp_path, monkeypatch, channels, title):
    samples = np.random.default_rng(0).integers(-(2**15), 2**15, (4001, channels), np.int16)
    with soundfile.SoundFile(path := tmp_path / "a.wav", "w", 8000, channels) as sound:
        if title:
            sound.title = title
        sound.write(samples)
    expected = soundfile.read(path, dtype="float32", always_2d=True)[0][:, -1]
    monkeypatch.delattr(soundfile, "SoundFile")
    assert np.array_equal(read_audio(of(path, channel=channels - 1), 8000), expected)
    part = of(path, channel=channels - 1, start=0.125, end=0.25)
    assert np.array_equal(read_audio(part, 8000), expected[1000:2000])
