"""Training a time-delay neural network (TDNN) by cross entropy and lattice-free MMI (LF-MMI)."""
