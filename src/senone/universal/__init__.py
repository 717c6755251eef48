"""Alignment in any language, from one built-in model of broad phones."""
