import os
from pathlib import Path

import pytest
from click.testing import CliRunner

import senone
from senone.cli import main

pytest_plugins = ["browser"]


@pytest.fixture(scope="session")
def shared():
    """The folder of real speech and other toolkits' files; tests that need it skip without it."""
    folder = Path(os.environ.get("SENONE_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "corpora").is_dir():
        pytest.skip("no test data; set SENONE_TEST_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SENONE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr("senone.features.encoders.cache._SPARE", 0)  # however full the disk is
        yield


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """A folder with `train`, `test` and `lexicon.txt`, which no test may change."""
    from senone.demo import make_corpus

    folder = tmp_path_factory.mktemp("synthetic")
    make_corpus(folder, utterances=16)
    return folder


@pytest.fixture(scope="session")
def trained(synthetic):
    """A model by the default recipe."""
    return senone.train(synthetic / "train", lexicon=synthetic / "lexicon.txt")


@pytest.fixture(scope="session")
def model_file(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.senone"
    trained.save(path)
    return path


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `senone` in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
