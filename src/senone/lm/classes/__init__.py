"""N-grams over classes of words, and the clustering that finds the classes."""

from senone.lm.classes.model import Classes, ClassModel
