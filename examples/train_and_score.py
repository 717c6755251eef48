"""Train a recogniser with no lexicon, and score it on other speakers.

python examples/train_and_score.py speech/train speech/test
"""

import sys

import senone

train, test = sys.argv[1:]
model = senone.train(train)
score = senone.score(test, model.transcribe_corpus(test))
print(f"WER {score.wer:.1f}% of {score.words} words")
for speaker, counts in score.speakers.items():
    print(f"  {speaker}: {counts.wer:.1f}%")
