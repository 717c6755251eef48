"""What every layer stands on: kernels, threads, files, progress and errors.

Import from the modules themselves, so that a command that needs no kernel never loads Numba.
"""
