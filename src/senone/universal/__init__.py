"""Alignment in any language, from one built-in model of broad phones."""

from senone.universal.fitting import fit_language, universal_model

__all__ = ["fit_language", "universal_model"]
