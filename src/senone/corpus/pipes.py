"""The commands in a list of recordings that only decode one file, and so need not be run."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from senone.corpus.sources import AudioError, source_of
from senone.corpus.utterance import Command
from senone.runtime.errors import SenoneError

# Each is matched against the arguments, every one of which is followed by a line break.
_FILE = r"(?P<file>[^-\n].*)\n"
_SOX_OUTPUT = r"(?:-t\nwav\n|-r\n[\d.k]+\n|-b\n(?:16|24|32)\n|-c\n1\n|-e\nsigned(?:-integer)?\n)*"
_SOX_FORMAT = r"(?:rate\n(?:-[hv]\n)?[\d.k]+\n|channels\n1\n)*"
_SPH2PIPE = r"(?:-f\n(?:wav|rif|sph)\n|-p\n)*"
_DECODERS = {
    "cat": re.compile(_FILE),
    "flac": re.compile(rf"(?:-[cds]+\n|--(?:decode|stdout|silent)\n)+{_FILE}"),
    "sph2pipe": re.compile(rf"{_SPH2PIPE}(?:-c\n(?P<channel>[12])\n{_SPH2PIPE})?{_FILE}"),
    "sox": re.compile(
        rf"(?:-[qRD]\n|-V\d\n|-t\n(?:wav|flac|sph|mp3|ogg)\n)*{_FILE}{_SOX_OUTPUT}-\n"
        rf"{_SOX_FORMAT}(?:remix\n(?P<channel>[1-9])\n{_SOX_FORMAT})?"
    ),
}
_SHELL_SYNTAX = re.compile(r"[|;&$`<>*?~]")


def piped_audio(
    line: str, locate: Callable[[str], Path], run_commands: bool
) -> tuple[Path | Command, int | None]:
    """The file that stands in for a command, or the command if it may run; and its channel."""
    command = Command(line.strip())
    if decoded := decoded_file(command.line):
        path = locate(decoded[0])
        if not run_commands or _opens(path):
            return path, decoded[1]
    if not run_commands:
        raise SenoneError(f"{command} is a command; pass --run-commands if you trust it")
    return command, None


def _opens(path: Path) -> bool:
    try:
        return bool(source_of(path))
    except AudioError:
        return False


def decoded_file(command: str) -> tuple[str, int | None] | None:
    """The file that `command` decodes and the channel that it picks, if it does nothing else."""
    if _SHELL_SYNTAX.search(command):
        return None
    try:
        program, *arguments = shlex.split(command)
    except ValueError:
        return None
    decoder = _DECODERS.get(PurePosixPath(program).name)
    match = decoder.fullmatch("".join(f"{a}\n" for a in arguments)) if decoder else None
    if match is None:
        return None
    channel = match.groupdict().get("channel")
    return match["file"], int(channel) - 1 if channel else None
