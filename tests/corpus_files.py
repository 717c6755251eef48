"""Writing small corpora in any layout."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import soundfile
from praatio import textgrid

SOUND = np.random.default_rng(0).integers(-9000, 9000, (16000, 2), dtype=np.int16)


def fill(folder, files):
    """Write each file, gzipped if its name says so.

    None is two seconds of stereo, a path a copy of that file, and a dict the tiers of a TextGrid.
    Text and bytes stand for themselves, and anything else for lines, of text or of JSON.
    """
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            soundfile.write(path, SOUND, 8000, format="WAV")
        elif isinstance(content, Path):
            shutil.copy(content, path)
        elif isinstance(content, dict):
            grid = textgrid.Textgrid()
            for tier, turns in content.items():
                grid.addTier(textgrid.IntervalTier(tier, turns, 0, 2))
            grid.save(str(path), "long_textgrid", includeBlankSpaces=True)
        else:
            if not isinstance(content, str | bytes):
                lines = (each if isinstance(each, str) else json.dumps(each) for each in content)
                content = "".join(f"{line}\n" for line in lines)
            data = content if isinstance(content, bytes) else content.encode()
            path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder
