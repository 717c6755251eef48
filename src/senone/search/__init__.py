"""Graphs and the searches through them: alignment here, `decoding` and `lattice` below."""
