import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dface.errors import InputError
from dface.tables import reading
from dface.tables.reading import read_table


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        file = tmp_path / "table.csv"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(file, required=("a", "b"), **options)

    return read


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a,b\n007,NA\né,1e3\n", [2, 3]),
        ("\ufeffa;b\r\n007;NA\r\né;1e3", [2, 3]),
        ("a\tb\r007\tNA\ré\t1e3\r", [2, 3]),
        (' A , "B"\n 007 , "NA"\né,1e3 \n', [2, 3]),
        ("\na,b\n\n007,NA\n , \né,1e3\n,\n", [4, 6]),
        ('"My faces, June; draft\n\na;b\n007;NA\né;1e3\n', [4, 5]),
        ("a,b,,\n007,NA,,\né,1e3\n", [2, 3]),
        (",a,b\n0,007,NA\n1,é,1e3\n", [2, 3]),
        ("sep=|\na|b\n007|NA\né|1e3\n", [3, 4]),
    ],
)
def test_saved_forms_read_like_the_clean_one(read, text, lines):
    cells = read(text).cells
    assert cells.to_dict("list") == {"a": ["007", "é"], "b": ["NA", "1e3"]}
    assert cells.index.tolist() == lines


def test_line_numbers_count_the_lines_inside_a_cell(read):
    assert read('a,b\nx,"1\n2"\ny\u2028z,3\nw,4\n').cells.index.tolist() == [2, 4, 5]


def test_commas_in_names_do_not_hide_the_delimiter_of_a_file_without_header(read):
    cells = read("Lee, A/1;Lee, A/2\n", header_optional=True).cells
    assert cells.to_numpy().tolist() == [["Lee, A/1", "Lee, A/2"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n,\n", "has no rows"),
        ("x,y\n1,2\n", "line 1: expected a header that names a and b"),
        ("a,b,A\n1,2,3\n", "line 1: .*column a more than once"),
        ("a,b\n1,2\n1,2,3\n", "line 3: 3 cells under a header of 2"),
        ('a,b\n"1,2\n3,4\n', "line 2: a quotation mark"),
        ("a,b\né,2\n".encode("cp1252"), "line 2: not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16"), "line 1: not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "line 1: not UTF-8"),
    ],
)
def test_errors_name_file_line_and_cause(read, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(content)


def test_a_row_above_an_optional_header_is_not_dropped_as_a_title(read):
    with pytest.raises(InputError, match="line 1: this may be a title or a row"):
        read("x,y\na,b\nz,w\n", header_optional=True)


def test_limits_and_unreadable_paths(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as stream:
        stream.truncate(reading.MAX_BYTES + 1)
    for name, message in [
        ("huge.csv", "larger than 1 GB"),
        ("absent.csv", "does not exist"),
        ("", "directory"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name, required=("a",))
    monkeypatch.setattr(reading, "MAX_CELLS", 3)
    with pytest.raises(InputError, match="more than 3 cells"):
        read("a,b\n1,2\n3,4\n")


@pytest.mark.parametrize(
    "rows", ["1.5;1.234\n;-2e1\nNA;7", "1,5;1,234\n;-20\n#N/A;7,0", "+1.50;1.234\nnan;-20.\n;007"]
)
def test_numbers_take_either_decimal_mark(read, rows):
    numbers = read(f"a;b\n{rows}").numbers(["a", "b"])
    np.testing.assert_array_equal(numbers, [[1.5, 1.234], [np.nan, -20], [np.nan, 7]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7;1,234", "'1,234' in column b may be thousands"),
        ("1.234;2,5", "'2,5' in column b .* one decimal mark"),
        ("1;12px", "'12px' in column b is not a number"),
        ("inf;1", "'inf' in column a is not a number"),
    ],
)
def test_doubtful_numbers_are_refused(read, row, message):
    with pytest.raises(InputError, match=f"line 3: {message}"):
        read(f"a;b\n1;2\n{row}\n").numbers(["a", "b"])


cells = st.text('ab0é,;\t" \n', min_size=1, max_size=6).filter(lambda text: text == text.strip())


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_reads_what_the_csv_module_writes(tmp_path_factory, rows, delimiter):
    file = tmp_path_factory.getbasetemp() / "written.csv"
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=delimiter).writerows([("a", "b"), *rows])
    assert list(read_table(file, required=("a", "b")).cells.itertuples(index=False)) == rows
