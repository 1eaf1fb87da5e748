import csv
import errno

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dface.errors import InputError
from dface.tables.reading import read_table
from dface.tables.writing import check_writable, write_table

SCORES = pd.DataFrame({"a": ["=1+1", "007"], "score": [-0.5, None]})


def test_text_is_guarded_and_numbers_are_not(tmp_path):
    write_table(SCORES, tmp_path / "new/scores.csv")
    assert (tmp_path / "new/scores.csv").read_bytes() == b"a,score\n'=1+1,-0.5\n007,\n"
    assert SCORES["a"][0] == "=1+1"


@given(st.lists(st.text("=+-@\t\r\n '\",;aé", min_size=1, max_size=5), min_size=1, max_size=5))
@example(["'=a", "''-", "'a", "a ", "a\rb", "\ra", "'"])
def test_names_come_back_and_none_is_a_formula(tmp_path_factory, names):
    file = tmp_path_factory.getbasetemp() / "names.csv"
    write_table(pd.DataFrame({"a": names, "=b": names}), file)
    assert read_table(file, required=("a",)).cells.to_dict("list") == {"a": names, "=b": names}
    with file.open(newline="", encoding="utf-8") as stream:
        assert not any(cell[0] in "=+-@\t\r" for row in csv.reader(stream) for cell in row)


@pytest.mark.parametrize("content", [b"a,b\nx,y\n", b"score,a\n", b"a,score,note\n", b"\xff\xd8\0", b""])
def test_other_files_are_not_overwritten(tmp_path, content):
    file = tmp_path / "mine.csv"
    file.write_bytes(content)
    with pytest.raises(InputError, match="exists and is not a table of a,score"):
        write_table(SCORES, file)
    assert file.read_bytes() == content


def test_check_finds_bad_places_and_writes_nothing(tmp_path):
    check_writable(tmp_path / "new/scores.csv", ["a"])
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    for path, message in [(tmp_path, "exists"), (tmp_path / "file/scores.csv", "not a folder")]:
        with pytest.raises(InputError, match=message):
            check_writable(path, ["a"])


def test_a_failed_write_leaves_the_earlier_table(tmp_path, monkeypatch):
    def fill_disk(frame, path, **options):
        path.write_text("a,sco")
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "scores.csv").write_text("a,score\nx,1\n")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_disk)
    with pytest.raises(InputError, match="No space"):
        write_table(SCORES, tmp_path / "scores.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["a,score\nx,1\n"]
