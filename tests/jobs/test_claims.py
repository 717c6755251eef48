import os
from contextlib import suppress

import pytest

from senone import SenoneError
from senone.jobs.claims import claimed, work_folder
from senone.jobs.scratch import using_scratch
from senone.jobs.work import WorkFolder
from senone.runtime.files import check_output

THEIRS = ("notes.txt", "lock", "origin", "game.saved", "old.scratch/lock", "old.scratch/a.wav")
posix = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes or owners")


def job(output, *, saves=True, fails=False, **options):
    with suppress(ZeroDivisionError), claimed(output, **options) as work:
        with WorkFolder(work if saves else None) as folder, using_scratch(work):
            folder.save("key", 1)
        assert 1 / (not fails)


def files(folder):
    found = (each for each in folder.rglob("*") if each.is_file())
    return {each.relative_to(folder).as_posix(): each.read_text() for each in found}


@pytest.mark.parametrize("ending", [{}, {"fails": True, "saves": False}])
@pytest.mark.parametrize("is_folder", [False, True])
@pytest.mark.parametrize("is_link", [False, pytest.param(True, marks=posix)])
def test_no_file_of_the_users_is_removed(tmp_path, ending, is_folder, is_link):
    work = work_folder(tmp_path / "out", is_folder=is_folder)
    real = tmp_path / "elsewhere" if is_link else work
    (real / "old.scratch").mkdir(parents=True)
    if is_link:
        work.parent.mkdir(exist_ok=True)
        work.symlink_to(real)
    for name in THEIRS:
        (real / name).write_text(name)
    job(tmp_path / "out", is_folder=is_folder, **ending)
    assert files(work) == {name: name for name in THEIRS}


def test_a_file_with_the_name_of_the_work_folder_is_explained(tmp_path):
    work_folder(tmp_path / "out").write_text("mine")
    with pytest.raises(SenoneError, match="in the way"):
        job(tmp_path / "out")


def test_the_folder_stays_if_the_user_named_it(tmp_path):
    job(tmp_path / "out", keep=(work := work_folder(tmp_path / "out")))
    assert WorkFolder(work).load("key") == 1
    job(tmp_path / "out")
    assert not [*tmp_path.iterdir()]


def test_outputs_with_long_names_have_folders_of_their_own():
    names = [f"{'x' * before}{n}{'x' * (99 - before)}" for n in "ab" for before in (0, 50, 99)]
    assert len({*map(work_folder, names)}) == len(names)


@posix
def test_a_file_of_another_user_is_never_unpickled(tmp_path):
    with WorkFolder(tmp_path) as folder:
        folder.save("key", [part := [1]], [part])
    for path in tmp_path.glob("*.saved"):
        assert WorkFolder(tmp_path).load("key") == [[1]]
        try:
            os.chown(path, os.getuid() + 1, -1)
        except OSError:
            pytest.skip("only root can give a file away")
        assert WorkFolder(tmp_path).load("key") is None
        os.chown(path, os.getuid(), -1)


@posix
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_pipe_is_refused_before_any_work(tmp_path, overwrite):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SenoneError, match="a pipe or a device"):
        check_output(tmp_path / "pipe", overwrite=overwrite)
