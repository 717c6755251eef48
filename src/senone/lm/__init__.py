"""Language models: n-grams, subwords, classes, topics and grammars, with their files.

The names are listed in __init__.pyi, and imported when they are first used, as many need Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
