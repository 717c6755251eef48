"""Align one recording with its transcript, in any language, and print the times of its words.

python examples/align_words.py talk.wav "please move the green box behind the window"
"""

import sys

import senone

audio, text = sys.argv[1:]
alignment = senone.align(audio, text)
for word in alignment.words:
    phones = " ".join(phone.label for phone in word.phones)
    print(f"{word.start:6.2f} {word.end:6.2f}  {word.label:12} {phones}")
for doubt in alignment.doubts:
    print(f"Check {doubt.start:.2f} to {doubt.end:.2f} s: {doubt.label}")
