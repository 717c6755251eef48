"""Recognise audio as it comes. Blocks of a file stand in for those of a microphone.

python examples/live_audio.py my.senone talk.wav
"""

import sys

import soundfile

import senone


def show(utterances):
    for utterance in utterances:
        print(f"{utterance.start:6.2f} {utterance.end:6.2f}  {utterance.text}")


model, audio = sys.argv[1:]
rate = soundfile.info(audio).samplerate
stream = senone.load(model).stream(rate)
for block in soundfile.blocks(audio, blocksize=rate // 2):
    show(stream.feed(block))  # Those that ended in this block.
    print("so far:", stream.partial.text, file=sys.stderr)
show(stream.finish())
