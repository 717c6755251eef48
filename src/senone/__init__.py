"""GMM-HMM speech recognition and forced alignment.

    model = senone.train("corpus/train", lexicon="lexicon.txt")
    model.transcribe("talk.wav").text

The names are listed in __init__.pyi, and imported when they are first used, so that
`senone --help` loads no numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
