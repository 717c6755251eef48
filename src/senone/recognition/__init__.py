"""Transcribing: the decoding passes over batches of utterances, and over live audio.

The names are listed in __init__.pyi, and imported when they are first used, as aligning needs few.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
