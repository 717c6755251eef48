import gzip

import pytest

from senone.runtime.compression import read_unpacked
from senone.runtime.errors import SenoneError
from senone.runtime.files import atomic_path, check_output, read_text, write_text


def test_text_is_written_as_utf8_into_new_folders(tmp_path):
    write_text(path := tmp_path / "a" / "b" / "c.txt", "jɛ̃\n")
    assert path.read_bytes() == "jɛ̃\n".encode()
    assert list(path.parent.iterdir()) == [path]


def test_a_byte_order_mark_is_dropped(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbfone")
    assert read_text(path) == "one"


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_another_encoding_is_refused_with_its_line(tmp_path, mark):
    (path := tmp_path / "a.txt").write_bytes(mark + "one\ntwo\nété\n".encode("latin-1"))
    with pytest.raises(SenoneError, match=r"a\.txt, line 3: not UTF-8"):
        read_text(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SenoneError, match=r"cannot read .*gone\.txt"):
        read_text(tmp_path / "gone.txt")


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_writing_to_a_link_keeps_the_link(tmp_path):
    (link := tmp_path / "link").symlink_to(target := tmp_path / "target")
    write_text(link, "new")
    assert link.is_symlink()
    assert target.read_text() == "new"


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(SenoneError, match="is a folder"):
        write_text(tmp_path, "text")


def test_outputs_are_checked_without_leaving_a_trace(tmp_path):
    (old := tmp_path / "old").write_text("old")
    check_output(tmp_path / "new" / "file", overwrite=False)
    check_output(old, overwrite=True)
    with pytest.raises(SenoneError, match="--overwrite"):
        check_output(old, overwrite=False)
    with pytest.raises(SenoneError, match="is a folder"):
        check_output(tmp_path, overwrite=True)
    with pytest.raises(SenoneError, match="cannot write"):
        check_output(old / "below", overwrite=True)
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_marked_unicode_is_read_as_text_and_as_bytes(tmp_path, encoding):
    content = "\ufeffjɛ̃ 𐐷\r\n".encode(encoding)
    (plain := tmp_path / "a.txt").write_bytes(content)
    (packed := tmp_path / "a.gz").write_bytes(gzip.compress(content))
    assert read_text(plain) == read_unpacked(packed).decode() == "jɛ̃ 𐐷\r\n"
