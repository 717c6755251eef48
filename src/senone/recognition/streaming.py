"""Streaming recognition: samples in as they come, and a result at each endpoint."""

from dataclasses import replace

import numpy as np

from senone.corpus.live import Chunk, Inlet
from senone.features.extraction import warn_of_narrow_band
from senone.features.online import FrameBuffer
from senone.features.vad import near_speech
from senone.recognition.online_decoder import OnlineDecoder
from senone.recognition.search import Search
from senone.recognition.transcript import Transcript, spoken_words, with_pauses
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.parallel import using_jobs
from senone.runtime.progress import log
from senone.runtime.settings import check_range
from senone.search.lattice import Hypothesis, Lattice, confident_words

_NAME = "stream"
_STEP: Seconds = 0.16  # All is done in such steps, so the size of the chunks changes nothing.
_PAUSE: Seconds = 0.6
_LEAST_PAUSE: Seconds = 0.1
_EXTRA_PAUSE: Seconds = 2.0  # more of a pause, where there is no sentence yet
_LONGEST: Seconds = 30.0  # of an utterance; from half of it on, ever shorter pauses end it
_HELD_BACK: Seconds = (
    0.5  # before a cut in the midst of speech, words are left to the next utterance
)
_LEAD_IN: Seconds = 0.3  # of a pause that the next utterance begins with, at most
_NOTHING = Hypothesis((), 0.0)


class Stream:
    """Online recognition of one source, from `Model.stream`. Use it from one thread at a time.

    Examples
    --------
    >>> from senone.corpus import read_audio
    >>> stream = model.stream(16000)
    >>> results = stream.feed(read_audio("talk.wav", 16000)) + stream.finish()
    >>> bool(results[0].words), stream.partial.text
    (True, '')
    """

    def __init__(
        self,
        search: Search,
        rate: int | None,
        pause: Seconds | None,
        pause_label: str,
        keeps_lattices: bool,
    ) -> None:
        check_range("pause (in seconds)", pause, _LEAST_PAUSE, _LONGEST / 3)
        self._search, self._rescorer = search, search.rescorer()
        self._pause, self._pause_label, self._keeps = pause or _PAUSE, pause_label, keeps_lattices
        self._front_end = front_end = search.system.front_end
        self._analyser = front_end.analyser
        self._hop = front_end.hop
        self._inlet = Inlet(self._analyser.rate if rate is None else rate, self._analyser.rate)
        warn_of_narrow_band([round(rate)] if rate else [], self._analyser.rate)
        self._samples, self._buffer = np.zeros(0, np.float32), FrameBuffer(self._analyser)
        self._origin, self._start, self._count = 0.0, 0.0, 0
        self._partial: Transcript | None = None
        with using_jobs(1):
            self._online = OnlineDecoder(search, self._buffer, self._seconds)

    def feed(self, chunk: Chunk) -> list[Transcript]:
        """Take the next samples, and give the final result of each utterance that they end."""
        return self._take(self._inlet.take(chunk))

    @property
    def partial(self) -> Transcript:
        """The words of the utterance at hand so far. They may still change."""
        if self._partial is None:
            lattice = self._search.with_calibration(self._online.decoder.partial(self._seconds))
            hypothesis = self._unless_noise(confident_words(lattice))
            self._partial = self._transcript(hypothesis, self._inlet.duration)
        return self._partial

    def finish(self) -> list[Transcript]:
        """End the audio, and give the last results. The stream can go on with the same voice."""
        results = self._take(self._inlet.drain())
        with using_jobs(1):
            self._buffer.record(self._samples)
            self._online.advance(last=True)
            results += self._end_utterance(last=True)
        self._samples, self._start = self._samples[:0], self._inlet.duration
        self._origin = self._start - self._buffer.start * self._hop
        return results

    def _take(self, samples: Floats) -> list[Transcript]:
        samples, results = np.concatenate([self._samples, samples]), []
        hop, window, lookahead = self._analyser.hop, self._analyser.window, self._analyser.lookahead
        step = max(1, round(_STEP / self._hop))
        while len(samples) >= max(needed := (step - 1) * hop + window + lookahead, step * hop):
            with using_jobs(1):
                self._buffer.record(samples[:needed], lookahead)
                self._online.advance()
                samples, self._partial = samples[step * hop :], None
                if self._is_endpoint():
                    results += self._end_utterance(last=False)
        self._samples = samples.copy()
        return results

    def _is_endpoint(self) -> bool:
        decoder, buffer = self._online.decoder, self._buffer
        length, paused = len(buffer) * self._hop, decoder.paused
        if paused * self._hop >= _LEAST_PAUSE:
            # Frames that the search has yet to take add to a pause for as long as they are soft.
            paused += int(np.append(buffer.speech[decoder.searched :], True).argmax())
        longer = self._pause + _EXTRA_PAUSE
        if length >= _LONGEST or paused * self._hop >= longer:
            return True
        last = np.arange(len(buffer))[-round(longer / self._hop) :]
        if length >= longer and not near_speech(buffer.speech_probability, last, self._hop).any():
            return True
        pause = max(self._pause * min(1, 2 - 2 * length / _LONGEST), _LEAST_PAUSE)
        has_paused = paused * self._hop >= pause
        is_quiet = self._search.reject and not buffer.speech[-round(pause / self._hop) :].any()
        if not (has_paused or is_quiet):
            return False
        # The decoder's pauses absorb speech outside a grammar, so only the VAD can tell its end.
        if self._search.is_outside(lattice := decoder.partial(self._seconds), buffer.speech):
            return is_quiet and bool(buffer.speech.any())
        return has_paused and self._search.has_sentence(lattice)

    def _end_utterance(self, *, last: bool) -> list[Transcript]:
        self._online.final_replay(last=last)
        decoder, self._partial = self._online.decoder, None
        frames, paused = len(self._buffer) if last else decoder.searched, decoder.paused
        lattice = self._search.with_calibration(decoder.finish(self._seconds, early=not last))
        hypothesis, first, lattice = self._final_words(lattice, frames)
        if last:
            end = self._inlet.duration
        else:
            if paused * self._hop >= _LEAST_PAUSE:
                frames -= min(paused // 2, round(_LEAD_IN / self._hop))
            else:
                hypothesis, frames = self._before_open_words(hypothesis, frames)
            end = float(self._seconds(np.array(frames)))
        result = replace(
            self._transcript(hypothesis, end), lattice=lattice if self._keeps else None
        )
        self._online.next_utterance(frames, first if hypothesis.words else None)
        self._start, self._count = end, self._count + bool(hypothesis.words)
        return [result] if hypothesis.words else []

    def _final_words(self, first: Lattice, frames: int) -> tuple[Hypothesis, Lattice, Lattice]:
        """What was said, the decoder's lattice, and that lattice after rescoring."""
        speech = self._buffer.speech[:frames]
        hypothesis = self._search.words(lattice := self._rescorer.rescored(first), speech)
        if hypothesis is None and speech.any():
            lattice = first = self._online.decode_again(self._search.beams_to_try()[1], frames)
            if (hypothesis := self._search.words(lattice, speech)) is None:
                span = f"from {self._start:.1f} to {lattice.times[-1]:.1f} s"
                log.warning(f"No sentence of the grammar fits the speech {span}")
        return self._unless_noise(hypothesis or _NOTHING), first, lattice

    def _before_open_words(self, hypothesis: Hypothesis, frames: int) -> tuple[Hypothesis, int]:
        """Where to cut speech that has no pause, and the words before that."""
        times = self._seconds(np.arange(frames + 1))
        unsure = times[-1] - _HELD_BACK
        words = [word for word in hypothesis.words if word.end <= unsure]
        following = hypothesis.words[len(words) :]
        cut = min(unsure, following[0].start) if following else unsure
        return replace(hypothesis, words=tuple(words)), max(
            int(times.searchsorted(cut)), frames // 2
        )

    def _unless_noise(self, hypothesis: Hypothesis) -> Hypothesis:
        start, probability = float(self._seconds(np.array(0))), self._buffer.speech_probability
        words = spoken_words(hypothesis.words, probability, start, self._hop)
        return replace(hypothesis, words=words)

    def _seconds(self, frames: Ints) -> Floats:
        return self._origin + self._front_end.boundary_times(self._buffer.start + frames)

    def _transcript(self, hypothesis: Hypothesis, end: Seconds) -> Transcript:
        words = hypothesis.words and with_pauses(
            hypothesis.words, self._pause_label, self._start, end
        )
        id = f"{_NAME}-{self._count + 1:05d}"
        return Transcript(id, tuple(words), self._start, end, _NAME, _NAME, hypothesis.score)
