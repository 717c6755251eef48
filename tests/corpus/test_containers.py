"""Audio as phones, cameras and failing recorders write it."""

import io
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
from media import CONTAINERS, encoded, muxed
from spoken import TEXT, say

from senone.corpus import Utterance, audio_info, decoding, read_audio, read_corpus
from senone.runtime.errors import SenoneError

RATE = 16000
# Users would see them.
pytestmark = pytest.mark.filterwarnings("error::av.error.UnusedOptionWarning")


def sweep(seconds=2.048, rate=RATE):
    """A rising tone, which matches itself at only one lag."""
    times = np.arange(round(seconds * rate)) / rate
    return 0.5 * np.sin(2 * np.pi * (200 * times + 1400 * times**2 / seconds))


def onsets(samples, sound, count=1):
    """The samples at which `sound` starts, by cross-correlation."""
    size = 2 * len(samples) + len(sound)
    match = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(sound, size).conj(), size)
    starts = []
    for _ in range(count):
        starts.append(peak := int(match.argmax()))
        assert match[peak] > 0.4 * sound @ sound
        match[max(0, peak - 800) : peak + 800] = 0
    return sorted(starts)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.wav"):
        (tmp_path / name).write_bytes(content)
        return Utterance("u", "s", tmp_path / name, "u")

    return save


def with_data_size(wav, size):
    at = wav.index(b"data") + 4
    header = wav[:4] + (size + at - 4).to_bytes(4, "little") + wav[8:at]
    return header + size.to_bytes(4, "little") + wav[at + 4 :]


@pytest.mark.parametrize("extension", ["m4a", "mp4", "mov", "avi"])
def test_tags_that_are_not_utf8_do_no_harm(saved, extension):
    clean = muxed(extension, (0, sweep()), title="entrevue")
    latin = clean.replace(b"entrevue", "résumé ÿ".encode("latin-1"))
    assert latin != clean
    heard = [
        read_audio(saved(file, f"{n}.{extension}"), RATE) for n, file in enumerate((clean, latin))
    ]
    np.testing.assert_equal(*heard)


def test_the_same_speech_in_every_container_aligns_alike(trained, tmp_path, capfd):
    speech = say()
    for extension in CONTAINERS:
        (tmp_path / f"{extension}.{extension}").write_bytes(muxed(extension, (0, speech.samples)))
        (tmp_path / f"{extension}.lab").write_text(TEXT)
    expected = trained.align((speech.samples, RATE), TEXT).words
    results = trained.align_corpus(tmp_path)
    assert len(results) == len(CONTAINERS) and not results.problems
    for result in results:
        assert [word.label for word in result.words] == TEXT.split()
        # These cannot say how long their encoder's delay is.
        slack = 0.1 if result.id in ("aac", "wma", "avi") else 0.02
        errors = [abs(a.start - b.start) for a, b in zip(result.words, expected, strict=True)]
        assert np.median(errors) <= slack, result.id
    assert not capfd.readouterr().err


@pytest.mark.parametrize("extension", ["m4a", "mp4", "mov", "mkv", "webm", "mp3", "opus"])
def test_the_encoders_delay_is_removed(saved, extension):
    samples = read_audio(saved(muxed(extension, (0, np.r_[np.zeros(4000), sweep()]))), RATE)
    assert onsets(samples, sweep()) == [4000]


def test_surround_sound_is_mixed_down(saved):
    content = encoded(np.tile(sweep(8)[:, None], 8), format="OGG")
    assert onsets(read_audio(saved(content), RATE), sweep(8)) == [0]


@pytest.mark.parametrize("overlap", [0.1, 0.5])
def test_timestamps_that_run_slow_keep_the_time_axis(saved, overlap):
    """As where the clock of a sound card is faster than that of the picture."""
    with av.open(file := io.BytesIO(), "w", "matroska") as container:
        track = container.add_stream("pcm_s16le", RATE, layout="mono")
        for start, samples in (0, np.zeros(RATE)), (1 - overlap, np.r_[np.zeros(RATE), sweep()]):
            packet = av.Packet(np.int16(samples * 32767).tobytes())
            packet.stream, packet.time_base = track, Fraction(1, RATE)
            packet.pts = packet.dts = round(start * RATE)
            container.mux(packet)
    samples = read_audio(saved(file.getvalue()), RATE)
    assert onsets(samples, sweep()) == [round((2 - overlap) * RATE)]


@pytest.mark.parametrize(
    ("magic", "speech", "comfort_noise"),
    [(b"#!AMR\n", b"\x3c" + bytes(31), b"\x44"), (b"#!AMR-WB\n", b"\x04" + bytes(17), b"\x4c")],
)
def test_the_pauses_that_amr_leaves_out_keep_their_time(saved, magic, speech, comfort_noise):
    pause = comfort_noise + bytes(5) + b"\x7c" * 49
    info = audio_info(saved(magic + (speech * 25 + pause) * 2, "a.amr"))
    assert info.duration == pytest.approx(3)


def test_amr_has_its_length(saved):
    info = audio_info(saved(b"#!AMR\n" + (b"\x3c" + bytes(31)) * 150, "a.amr"))
    assert (info.rate, info.duration) == (8000, 3.0)


@pytest.mark.parametrize("extension", ["mp4", "mov", "mkv"])
@pytest.mark.parametrize(("sound_start", "picture_start"), [(1.5, 0), (0, 0.5), (0.02, 0)])
def test_sound_keeps_its_place_beside_the_picture(saved, extension, sound_start, picture_start):
    video = saved(muxed(extension, (sound_start, sweep()), picture_start=picture_start))
    assert onsets(read_audio(video, RATE), sweep()) == [round(sound_start * RATE)]


def test_what_an_edit_list_cuts_off_is_not_read(saved):
    video = saved(muxed("mp4", (-1, np.r_[np.zeros(20000), sweep()])))
    assert onsets(read_audio(video, RATE), sweep()) == [4000]


@pytest.mark.parametrize("extension", ["mkv", "webm", "mp4"])
def test_a_gap_in_the_timestamps_is_silence(saved, extension):
    sound = np.r_[np.zeros(8192), sweep(), np.zeros(8192)]
    samples = read_audio(saved(muxed(extension, (0, sound), (5, sound))), RATE)
    assert onsets(samples, sweep(), 2) == pytest.approx([8192, 5 * RATE + 8192], abs=16)


@pytest.mark.parametrize("loud_first", [True, False])
def test_a_variable_bit_rate_needs_no_xing_frame(saved, loud_first):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, RATE)
    sound = np.r_[noise, np.zeros(6 * RATE)][:: 1 if loud_first else -1]
    mp3 = encoded(np.r_[sound, sweep()], format="MP3")
    utterance = saved(mp3[mp3.index(mp3[:2], mp3.index(b"Xing") + 120) :])
    samples = read_audio(utterance, RATE)
    assert onsets(samples, sweep()) == pytest.approx([7 * RATE], abs=1200)
    assert audio_info(utterance).duration == len(samples) / RATE


@pytest.mark.parametrize(
    ("format", "subtype"),
    [(name, None) for name in ("WAV", "FLAC", "MP3", "OGG", "AIFF", "AU", "CAF", "W64")]
    + [("OGG", "OPUS")],
)
@pytest.mark.parametrize(
    "layouts", [[(16000, 1)] * 3, [(8000, 1), (48000, 2), (16000, 1)], [(48000, 2), (8000, 1)]]
)
def test_joined_files_are_read_to_the_end(saved, capfd, format, subtype, layouts):
    parts = [(np.tile(sweep(2, rate)[:, None], channels), rate) for rate, channels in layouts]
    utterance = saved(b"".join(encoded(*part, format, subtype) for part in parts))
    starts = onsets(read_audio(utterance, RATE), sweep(2), len(parts))
    # FFmpeg misplaces the end of a Vorbis stream that fits on one page by up to a block.
    slack = 256 * len(parts) if (format, subtype) == ("OGG", None) else 1
    assert starts == pytest.approx([2 * RATE * n for n in range(len(parts))], abs=slack)
    assert audio_info(utterance).duration * RATE == pytest.approx(2 * RATE * len(parts), abs=slack)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("extension", ["mp3", "aac", "m4a", "webm", "wma", "avi"])
def test_joined_files_with_tags_or_indexes(saved, extension):
    sound = np.r_[np.zeros(4096), sweep(), np.zeros(4096)]
    content = muxed(extension, (0, sound)) + b"TAG".ljust(128) * (extension == "mp3")
    first, second = onsets(read_audio(saved(content * 2), RATE), sweep(), 2)
    assert second - first == pytest.approx(len(sound), abs=2048)


TAGS = {
    "none": b"",
    "list": b"LIST\x10\0\0\0INFOINAM\4\0\0\0talk",
    "id3": b"id3 \x0a\0\0\0ID3\3\0\0\0\0\0\0",
}


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT", "ULAW"])
@pytest.mark.parametrize("tag", TAGS)
@pytest.mark.parametrize("size", [0, 1200, 1_200_000, 0x7FFFF000])
def test_a_wav_is_read_whatever_length_its_header_gives(saved, subtype, tag, size):
    wav = encoded(sweep(), subtype=subtype)
    samples = read_audio(saved(with_data_size(wav, size) + TAGS[tag]), RATE)
    np.testing.assert_array_equal(samples, soundfile.read(io.BytesIO(wav), dtype="float32")[0])


@pytest.mark.parametrize("size", [0, 1200])
def test_so_is_an_rf64(saved, size):
    rf64 = encoded(sweep(), format="RF64")
    assert audio_info(saved(rf64[:28] + size.to_bytes(8, "little") + rf64[36:])).duration == 2.048


@pytest.mark.parametrize(
    "tag", [*TAGS.values(), b"Fake\2\0\0\0ab", b"TAG".ljust(128), b"ID3\3\0\0\0\0\0\2ab"]
)
@pytest.mark.parametrize("frames", [3000, 3001])
def test_tags_after_a_wav_are_not_sound(saved, tag, frames):
    wav = encoded(sweep()[:frames], subtype="PCM_U8")
    assert len(read_audio(saved(wav + tag), RATE)) == frames


@pytest.mark.parametrize("subtype", [None, "OPUS"])
def test_an_ogg_needs_no_end_of_stream(saved, subtype):
    ogg = encoded(
        np.r_[sweep(), np.random.default_rng(0).normal(0, 0.1, 64000)], RATE, "OGG", subtype
    )
    assert onsets(read_audio(saved(ogg[: ogg.rindex(b"OggS")]), RATE), sweep()) == [0]


@pytest.mark.parametrize(
    ("format", "subtype"), [("WAV", "GSM610"), ("WAV", "G721_32"), ("AU", "G721_32")]
)
def test_telephone_codecs(saved, format, subtype):
    content = encoded(sweep(2, 8000), 8000, format, subtype)
    expected = soundfile.read(io.BytesIO(content), 16000, dtype="float32")[0]
    span = Utterance("u", "s", saved(content).audio, "u", start=0.5, end=1.5)
    np.testing.assert_array_equal(read_audio(span, 8000), expected[4000:12000])


@pytest.mark.parametrize(
    "format", ["WAV", "AIFF", "AU", "NIST", "FLAC", "OGG", "W64", "RF64", "MP3"]
)
def test_what_is_left_of_a_truncated_file_is_read(saved, capfd, format):
    content = encoded(np.random.default_rng(0).uniform(-0.5, 0.5, 160000), format=format)
    whole = read_audio(saved(content), RATE)
    rest = read_audio(utterance := saved(content[: len(content) * 2 // 3]), RATE)
    assert 0.5 < len(rest) / len(whole) < 0.7
    assert audio_info(utterance).duration == len(rest) / RATE
    if format != "OGG":  # Which promises no length.
        assert audio_info(utterance).missing == pytest.approx(10 - len(rest) / RATE, abs=0.1)
    np.testing.assert_allclose(rest[:-1200], whole[: len(rest) - 1200], atol=1e-6)
    assert not capfd.readouterr().err


def test_a_header_that_overstates_by_milliseconds_is_no_problem(saved):
    path = saved(encoded(sweep())[:-700]).audio
    assert not read_corpus(path, need_text=False).problems


def test_damage_inside_an_mp3_is_passed_over_quietly(saved, capfd):
    mp3 = bytearray(encoded(np.r_[sweep(3)[::-1], sweep()], format="MP3"))
    mp3[2000:2100] = np.random.default_rng(0).bytes(100)
    assert onsets(read_audio(saved(mp3), RATE), sweep()) == pytest.approx([3 * RATE], abs=2400)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("extension", ["mp3", "m4a", "opus"])
def test_segments_are_exact_and_share_one_decoding(saved, monkeypatch, extension):
    passes, blocks = [], decoding._decode
    monkeypatch.setattr(decoding, "_decode", lambda *given: passes.append(1) or blocks(*given))
    path = saved(muxed(extension, (0, sweep(6)))).audio
    whole = read_audio(path, RATE)
    for first in np.random.default_rng(0).integers(0, 5 * RATE, 20):
        span = Utterance("u", "s", path, "u", start=first / RATE, end=first / RATE + 0.5)
        np.testing.assert_array_equal(read_audio(span, RATE), whole[first : first + 8000])
    assert len(passes) == 1


@pytest.mark.parametrize("room", [1 << 30, 50_000])
def test_many_files_are_decoded_once_if_there_is_room(saved, tmp_path, monkeypatch, room):
    passes, decode = [], decoding._decode
    monkeypatch.setattr(decoding, "_decode", lambda *given: passes.append(1) or decode(*given))
    monkeypatch.setattr(decoding, "_SPOOL_BYTES", room)
    decoding._spools.clear()
    for n in range(100):
        saved(with_data_size(encoded(np.full(1000 + n, n / 128)), 0), f"{n}.mp3")
    for utterance in read_corpus(tmp_path, need_text=False).utterances:
        n = int(utterance.id)
        np.testing.assert_array_equal(read_audio(utterance, RATE), np.full(1000 + n, n / 128))
    decoding._spools.clear()
    assert (len(passes) == 100) == (room > 50_000)


def test_pictures_in_the_tags_of_joined_files_are_not_sound(saved):
    tag = b"ID3\3\0\0\0\2\0\0" + np.random.default_rng(0).bytes(1 << 15)
    samples = read_audio(
        saved((tag + muxed("mp3", (0, sweep()), options={"id3v2_version": "0"})) * 2 + tag), RATE
    )
    assert onsets(samples, sweep(), 2) == [0, len(sweep())] and len(samples) == 2 * len(sweep())


def test_a_raw_gsm_file_is_known_by_its_content(saved):
    content = encoded(sweep(4, 8000), 8000, "RAW", "GSM610")
    assert audio_info(saved(content, "a.gsm")).duration == 4


def test_a_long_compressed_file_is_not_held_in_memory(saved):
    utterance = saved(muxed("mp3", (0, sweep(10))) * 30)
    tracemalloc.start()
    duration = audio_info(utterance).duration
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert duration == 300 and peak < 4 * RATE * duration / 8


def test_a_compressed_file_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(decoding, "LONGEST_DECODED", 1.0)
    with pytest.raises(SenoneError, match="longer than the limit"):
        audio_info(saved(muxed("m4a", (0, sweep()))))


@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile other.aac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2,\n{folder}/other.aac\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2,\nfile:other.aac\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["a.m3u8", "a.mp4"])
def test_no_playlist_is_followed(saved, tmp_path, monkeypatch, script, name):
    monkeypatch.chdir(tmp_path)
    assert audio_info(saved(muxed("aac", (0, sweep())), "other.aac")).duration > 2
    with pytest.raises(SenoneError, match="not audio"):
        audio_info(saved(script.format(folder=tmp_path).encode(), name))


@pytest.mark.skipif(sys.platform == "win32", reason="no such names there")
@pytest.mark.parametrize("name", ["concat:other.aac|other.aac", "file:other.aac", "%d.aac"])
def test_a_name_is_never_a_url(saved, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    saved(muxed("aac", (0, sweep(5))), "other.aac")
    saved(muxed("aac", (0, sweep(1))), name)
    assert audio_info(name).duration == pytest.approx(1, abs=0.15)


def test_a_video_without_sound_says_so(saved):
    with pytest.raises(SenoneError, match="no sound track"):
        audio_info(saved(muxed("mp4")))


def test_plain_files_do_not_import_pyav(saved):
    paths = [saved(encoded(sweep(), format=name), name).audio for name in ("WAV", "FLAC")]
    code = "import sys; from senone.corpus import read_audio as read\n"
    code += "for path in sys.argv[1:]: read(path, 8000)\nassert 'av' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, *paths], check=True)


def test_real_odd_files_are_whole(shared, capfd):
    utterances = read_corpus(shared / "formats/audio", need_text=False).utterances
    assert len(utterances) == 6 and not any(audio_info(u).missing for u in utterances)
    for utterance in utterances:
        seconds = len(read_audio(utterance, RATE)) / RATE / (1 + (utterance.id == "cat_two"))
        assert 28 < seconds < 29.3
    assert not capfd.readouterr().err


@pytest.mark.parametrize("extension", [*CONTAINERS, "WAV", "FLAC", "OGG", "GSM610", "G721_32"])
def test_damaged_bytes_give_samples_or_a_reason(saved, capfd, extension):
    if extension in CONTAINERS:
        content = muxed(extension, (0, sweep(0.5)))
    elif extension in soundfile.available_formats():
        content = encoded(sweep(0.5), format=extension)
    else:
        content = encoded(sweep(0.5), subtype=extension)
    rng = np.random.default_rng(0)
    for number in range(60):
        damaged = np.frombuffer(content, np.uint8)[: rng.integers(20, 2 * len(content))].copy()
        places = rng.integers(0, min(len(damaged), (60, 600, 60000)[number % 3]), 3)
        damaged[places] = rng.integers(0, 256, 3)
        with suppress(SenoneError):
            utterance = saved(damaged.tobytes(), f"{number}.{extension}")
            seconds = len(read_audio(utterance, RATE)) / RATE
            assert seconds == pytest.approx(audio_info(utterance).duration, abs=1e-3)
    assert not capfd.readouterr().err


def test_a_truncated_file_is_listed_only_if_it_lacks_words(trained, tmp_path):
    wav = encoded(np.r_[say().samples, np.zeros(2 * RATE)])
    for name, size in ("pause", len(wav) - 3 * RATE), ("words", len(say().samples)):
        (tmp_path / f"{name}.wav").write_bytes(wav[:size])
        (tmp_path / f"{name}.lab").write_text(TEXT)
    results = trained.align_corpus(tmp_path)
    assert results.utterances[0].text == TEXT
    assert [(p.subject, "cut short" in p.reason) for p in results.problems] == [("words", True)]
