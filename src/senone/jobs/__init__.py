"""Work that outlives a process or leaves it: results kept under digests, resuming, the cluster."""
