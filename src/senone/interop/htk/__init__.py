"""HTK's models, in and out."""

from senone.interop.htk.reading import read, recognises
