"""Keyword search (spoken term detection): an index of recordings, and the hits of terms in it."""

from senone.keywords.hits import Hit, Hits
from senone.keywords.index import KeywordIndex
