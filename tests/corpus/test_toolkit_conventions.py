"""Kaldi's names for sides and its archives of audio, and splits in a manifest's column."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from kaldi_files import kaldi, write

import senone
from senone import SenoneError
from senone.corpus import read_audio, read_corpus
from senone.jobs.fingerprint import fingerprint
from senone.labels import read_alignments
from senone.labels.textgrid import read_annotations


def wav(samples, subtype="PCM_16"):
    soundfile.write(content := io.BytesIO(), samples, 16000, subtype, format="WAV")
    return content.getvalue()


@pytest.mark.parametrize("segmented", [True, False])
@pytest.mark.parametrize("entry", ["sox call.wav -t wav - remix {} |", "side{}.wav"])
def test_ctm_names_sides_as_reco2file_and_channel_does(
    cli, synthetic, model_file, entry, segmented
):
    audio = sorted((synthetic / "train").glob("*/*.wav"))[:2]
    sides, texts = (
        [read_audio(a, 16000) for a in audio],
        [a.with_suffix(".lab").read_text().strip() for a in audio],
    )
    both = np.column_stack([np.pad(side, (0, max(map(len, sides)) - len(side))) for side in sides])
    ids = ("u1", "u2") if segmented else ("call-A", "call-B")
    files = {"call.wav": wav(both), "side1.wav": wav(sides[0]), "side2.wav": wav(sides[1])}
    files["wav.scp"] = f"call-A {entry.format(1)}\ncall-B {entry.format(2)}\n"
    files["reco2file_and_channel"] = "call-A en_1 A\ncall-B en_1 B\n"
    files["text"] = "".join(f"{id} {text}\n" for id, text in zip(ids, texts, strict=True))
    files["../ref.stm"] = f"en_1 A a 0 99 {texts[0]}\nen_1 B b 0 99 {texts[1]}\n"
    write(
        Path("data"), files | ({"segments": "u1 call-A 0 -1\nu2 call-B 0 -1"} if segmented else {})
    )
    for name in ("hyp.ctm", "hyp.txt"):
        cli("transcribe", "data", "-m", model_file, "-o", name)
    assert [(a.recording, a.channel) for a in read_alignments("hyp.ctm")] == [
        ("en_1", s) for s in "AB"
    ]
    pairs = ("ref.stm", "hyp.ctm"), ("data", "hyp.ctm"), ("data", "hyp.txt")
    rates = {json.loads(cli("score", *pair, "--json").stdout)["wer"] for pair in pairs}
    assert len(rates) == 1 and max(rates) < 30
    cli("align", "data", "-m", model_file, "-o", "out", "--format", "ctm")
    assert Path("out/call-B.ctm").read_text().startswith("en_1 B ")
    turns = cli("segment", "data").stdout.splitlines()
    assert {tuple(turn.split()[1:3]) for turn in turns} == {("en_1", "A"), ("en_1", "B")}
    cli("transcribe", "data", "-m", model_file, "-o", "drafts", "--format", "textgrid")
    for side, line in zip("AB", Path("hyp.txt").read_text().splitlines(), strict=True):
        [tier] = read_annotations(Path(f"drafts/call-{side}.TextGrid"))
        assert " ".join(text for *_, text in tier.spans).split() == line.split()[1:]


def test_a_wrong_line_of_reco2file_and_channel_is_listed(tmp_path):
    files = {"a.wav": wav(np.zeros(800)), "wav.scp": "a a.wav\nb a.wav\nc a.wav"}
    write(tmp_path, files | {"reco2file_and_channel": "a f A\nb f"})
    corpus = read_corpus(tmp_path, need_text=False)
    assert [u.recording for u in corpus.utterances] == ["f", "c"]
    assert "line 2: expected RECORDING FILE CHANNEL" in corpus.problems[0].reason


def test_an_archive_of_audio_gives_each_entry_alone(tmp_path):
    random, content, lines = np.random.default_rng(0), b"", []
    sounds = [random.integers(-999, 999, size) / 2**15 for size in (900, (1201, 2), 700)]
    for n, (sound, subtype) in enumerate(zip(sounds, ("PCM_16", "FLOAT", "PCM_24"), strict=True)):
        content += f"u{n} ".encode()
        lines.append(f"u{n} data/wav.ark:{len(content)}")
        content += wav(sound, subtype)
    lines += ["off data/wav.ark:7", "past data/wav.ark:99999999", "lost data/other.ark:2"]
    folder = write(tmp_path / "data", {"wav.ark": content, "wav.scp": "\n".join(lines)})
    corpus = read_corpus(folder, need_text=False)
    for utterance, sound in zip(corpus.utterances, sounds, strict=True):
        np.testing.assert_allclose(
            read_audio(utterance, 16000), sound.reshape(len(sound), -1).mean(1)
        )
    reasons = [problem.reason.partition(": ")[2][:12] for problem in corpus.problems]
    assert reasons == ["no WAV file ", "no WAV file ", "no such file"]
    before = fingerprint(corpus.utterances[0])
    (folder / "wav.ark").write_bytes(content + b"more")
    assert fingerprint(corpus.utterances[0]) != before


def test_an_archive_that_kaldi_writes(tmp_path):
    write(tmp_path, {"a.wav": wav(np.arange(900) / 2**15), "in.scp": f"a {tmp_path}/a.wav\n"})
    kaldi("wav-copy", f"scp:{tmp_path}/in.scp", f"ark,scp:{tmp_path}/wav.ark,{tmp_path}/wav.scp")
    [utterance] = read_corpus(tmp_path, need_text=False).utterances
    np.testing.assert_array_equal(read_audio(utterance, 16000), np.arange(900) / 2**15)


@pytest.mark.parametrize("name", ["list.tsv", "list.jsonl"])
def test_a_column_of_splits_divides_a_manifest(tmp_path, name):
    rows = [(f"{n}.wav", "yes", split) for n, split in enumerate(["train", "test", "train", ""])]
    keys = "audio_file", "transcription", "split"
    lines = map("\t".join, [keys, *rows])
    if name.endswith("jsonl"):
        lines = (json.dumps(dict(zip(keys, row, strict=True))) for row in rows)
    write(tmp_path, {name: "\n".join(lines)} | {f"audios/{r[0]}": wav(np.zeros(800)) for r in rows})
    for source in (tmp_path, tmp_path / name):
        for split, ids in {"train": "02", "test+unassigned": "13", "all": "0213"}.items():
            corpus = read_corpus(f"{source}:{split}")
            assert "".join(u.id for u in corpus.utterances) == ids and not corpus.problems
        with pytest.raises(SenoneError, match="choose from train, test, unassigned"):
            read_corpus(source)
        assert len(read_corpus(source, all_splits=True).utterances) == 4


def test_the_samples_of_common_voice_and_of_two_sides(shared):
    others = shared / "formats/others"
    [dev] = read_corpus(f"{others}/common-voice-spontaneous:dev").utterances
    assert (dev.id, dev.speaker, dev.text) == ("spontaneous-speech-en-2", "c2", "hello there")
    assert senone.score(others / "two-channels", others / "two-channels/ref.stm").wer == 0
