import gc
import io
import json
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from spoken import TEXT, joined, quiet, say

from senone import SenoneError
from senone.cli import main
from senone.corpus.live import Pipe
from senone.jobs.claims import claimed

SAMPLES = np.random.default_rng(0).uniform(-0.9, 0.9, (2001, 2))


def encoded(samples, rate=16000, format="WAV", subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=format)
    return file.getvalue()


def piped(wav, size):
    """With the sizes that a program writes when it cannot go back, and a chunk of odd length."""
    at = wav.index(b"data")
    size = size.to_bytes(4, "little")
    return wav[:4] + size + wav[8:at] + b"JUNK\3\0\0\0abc\0data" + size + wav[at + 8 :]


def read(content, rate=None, channel=None):
    return np.concatenate([*Pipe(io.BytesIO(content), rate, channel, "it")])


@pytest.mark.parametrize("subtype", ["PCM_U8", "ULAW", "PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("format", ["WAV", "WAVEX"])
def test_a_pipe_gives_the_samples_of_the_file(format, subtype):
    wav = encoded(SAMPLES, 44100, format, subtype)
    expected = soundfile.read(io.BytesIO(wav), dtype="float32")[0]
    for size in (0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF):
        np.testing.assert_array_equal(read(piped(wav, size)), expected)
    np.testing.assert_array_equal(read(wav + b"LIST\4\0\0\0INFO", 44100, 1), expected[:, 1])


def test_raw_samples_and_a_cut_stream_lose_only_the_last_odd_byte(caplog):
    pcm = (SAMPLES[:, :1] * 32768).astype("<i2")
    np.testing.assert_array_equal(read(pcm.tobytes() + b"\1", 8000), pcm / 32768)
    np.testing.assert_array_equal(read(encoded(pcm, 1000)[:-1001]), pcm[:1500] / 32768)
    assert "ended 0.5 s early" in caplog.text


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (b"", {}, "empty"),
        (bytes(100), {}, "--rate"),
        (encoded(SAMPLES, format="FLAC"), {"rate": 16000}, "plain WAV"),
        (b".SoX" + bytes(100), {"rate": 16000}, "plain WAV"),
        (encoded(SAMPLES, subtype="IMA_ADPCM"), {}, "compressed"),
        (encoded(SAMPLES)[:30], {}, "damaged"),
        (encoded(SAMPLES)[:42], {}, "damaged"),
        (encoded(SAMPLES)[:12] + bytes(1000), {}, "damaged"),
        (encoded(SAMPLES), {"rate": 8000}, "16000 Hz"),
        (encoded(SAMPLES), {"channel": 2}, "no channel 3"),
        (bytes(100), {"rate": -5}, "rate"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_explained(content, settings, message):
    with pytest.raises(SenoneError, match=message):
        read(content, **settings)


@pytest.mark.parametrize("size", [0, 400, 8004, 90000, 0xFFFFFFFF])
@pytest.mark.parametrize("tag", [b"", b"LIST\4\0\0\0INFO"])
def test_a_pipe_is_read_past_a_wrong_length_and_into_the_next_file(size, tag):
    wav = piped(encoded(SAMPLES), size) + tag
    expected = soundfile.read(io.BytesIO(encoded(SAMPLES)), dtype="float32")[0][:, 0]
    np.testing.assert_array_equal(read(wav * 3, channel=0), np.tile(expected, 3))
    assert len(read(wav + encoded(SAMPLES, 8000, subtype="FLOAT"), channel=0)) == 3 * len(SAMPLES)


@pytest.mark.parametrize("tag", [b"", b"Fake\2\0\0\0ab", b"TAG".ljust(128)])
def test_padding_and_tags_in_a_pipe_are_not_sound(tag):
    assert len(read(encoded(SAMPLES[:, 0], subtype="PCM_U8") + tag)) == len(SAMPLES)


@pytest.mark.parametrize("fault", [np.nan, np.inf, 1e30, b"RIFF\0\0\0\0WAVEfmt "])
def test_a_fault_in_the_audio_does_not_cost_the_file(model_file, tmp_path, fault):
    samples = joined(say(), quiet(1), say()).samples.copy()
    is_header = isinstance(fault, bytes)
    samples[len(samples) // 2] = 0 if is_header else fault
    wav = encoded(samples, subtype="FLOAT") + (fault if is_header else b"")
    options = ["-m", str(model_file), "-o", str(tmp_path / "out.srt")]
    assert CliRunner().invoke(main, ["transcribe", "-", *options], wav).exit_code == is_header
    assert (tmp_path / "out.srt").read_text().count("please") == 2


def test_a_low_rate_is_told(model_file):
    def messages(content):
        return CliRunner().invoke(main, ["transcribe", "-", "-m", str(model_file)], content).stderr

    assert "Warning" not in messages(encoded(SAMPLES) + b"LIST\4\0\0\0INFO")
    assert "nothing above 4000 Hz" in messages(encoded(SAMPLES, 8000))
    gc.collect()  # A later command would freeze the resampler, which then reports a leak.


def test_the_command_prints_lines_and_writes_files(model_file, tmp_path, cli):
    raw = encoded(joined(say(), quiet(1), say()).samples, format="RAW")
    options = ["--rate", "16000", "-o", "out.json", "--lattices", "slf"]
    done = CliRunner().invoke(main, ["transcribe", "-", "-m", str(model_file), *options], raw)
    assert done.stdout == f"stream-00001 {TEXT}\nstream-00002 {TEXT}\n"
    written = json.loads((tmp_path / "out.json").read_text())["utterances"]
    assert [each["text"] for each in written] == [TEXT] * 2
    assert len([*(tmp_path / "slf").iterdir()]) == 2
    assert (
        "standard input" in cli("transcribe", "a.wav", "-m", "m", "--rate", 8000, status=2).output
    )


@pytest.mark.skipif(sys.platform == "win32", reason="no signal can be sent to one process")
@pytest.mark.parametrize("signals", ["SIGINT", "SIGTERM", "SIGHUP SIGTERM SIGHUP"])
def test_a_line_comes_while_the_pipe_is_open_and_a_signal_loses_no_words(
    model_file, tmp_path, signals
):
    command = [sys.executable, "-m", "senone", "transcribe", "-", "-m", model_file, "--pause", "1"]
    command += ["-o", tmp_path / "out.srt"]
    wav = piped(encoded(joined(say(), quiet(2), say(), quiet(0.6)).samples), 0)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(wav)
        process.stdin.flush()
        assert process.stdout.readline().decode() == f"stream-00001 {TEXT}\n"
        for name in signals.split():
            process.send_signal(getattr(signal, name))
        assert process.stdout.read().decode().startswith("stream-00002 please")
        assert process.wait() == 0
    assert (tmp_path / "out.srt").read_text().count("please") == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_recorder_need_not_wait_for_the_model_and_an_early_signal_loses_nothing(
    model_file, tmp_path
):
    os.mkfifo(words := tmp_path / "words")  # The command waits here, as if it were compiling.
    command = [sys.executable, "-m", "senone", "transcribe", "-", "-m", model_file, "-o", "out"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "cwd": tmp_path}
    with subprocess.Popen([*command, "--lexicon", words], **pipes) as process:
        wav = piped(encoded(joined(say(), quiet(8)).samples), 0)
        recorder = threading.Thread(target=process.stdin.write, args=(wav,))
        recorder.start()
        recorder.join(60)
        had_to_wait = recorder.is_alive()
        with words.open("w") as file:
            process.terminate()
            file.write("box\n")
        assert (had_to_wait, process.wait()) == (False, 0)
    assert (tmp_path / "out").read_text() == f"stream-00001 {TEXT}\n"


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_a_reader_that_has_gone_does_not_cost_the_file(model_file, tmp_path):
    command = sys.executable, "-m", "senone", "transcribe", "-", "-m", model_file, "-o", "out"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path}
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.close()
        process.stdin.write(encoded(joined(say(), quiet(1), say()).samples))
    assert process.returncode == 0
    assert (tmp_path / "out").read_text() == f"stream-00001 {TEXT}\nstream-00002 {TEXT}\n"


def test_two_streams_cannot_share_an_output(model_file, cli):
    with claimed("out"):
        assert "another" in cli("transcribe", "-", "-m", model_file, "-o", "out", status=1).stderr
