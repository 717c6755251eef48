"""A language model of your own. This one forbids repeating a word, which no n-gram can do.

python examples/own_language_model.py my.senone talk.wav
"""

import sys

import numpy as np

import senone


class NoRepeats:
    unknown = None  # No symbol stands for other words.
    start = 0  # The state at the start of a sentence.

    def __init__(self, words):
        self.words = words  # The spelling of each symbol.
        self.end = words.index("</s>")
        self.histories = [frozenset()]  # The symbols that each state has seen.
        self.states = {frozenset(): 0}

    def score(self, states, symbols):
        """The natural log probability of each symbol in its state, and the state after it."""
        log_probs, next_states = [], []
        for state, symbol in zip(states, symbols, strict=True):
            history = self.histories[state]
            unused = len(self.words) - len(history)
            log_probs.append(-np.inf if symbol in history else -np.log(unused))
            history = history | {symbol}
            if history not in self.states:
                self.states[history] = len(self.histories)
                self.histories.append(history)
            next_states.append(self.states[history])
        return log_probs, next_states

    def fresh(self):
        """Optional: a copy for one utterance, so that states do not pile up."""
        return NoRepeats(self.words)


model, audio = sys.argv[1:]
lm = NoRepeats(["please", "move", "the", "a", "green", "box", "behind", "window", "</s>"])
print(senone.load(model).recogniser(lm, decoder="stack").transcribe(audio).text)
