import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dface.errors import InputError
from dface.tables.pairs import read_pairs

LFW = "2\t1\nAnn\t1\t4\nAnn\t2\tBo_Ek\t1\nBo_Ek\t1\t12\nCy\t3\tAnn\t2\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "pairs.txt").write_text(text)
        return read_pairs(tmp_path / "pairs.txt")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a,b,same\n007,008,1\nNA,x,0\n",
        "007,008,TRUE\nNA,x,False\n",
        "007\t008\t1.0\nNA\tx\t0.000e+00\n",
        "Same;note;B;A\nYes;;008;007\nno;hard;x;NA\n",
        "Pairs, June\na,b,same\n007,008,same\nNA,x,Different\n",
    ],
)
def test_labelled_csv(read, text):
    pairs = read(text)
    assert pairs.drop(columns="line").to_dict("list") == {
        "a": ["007", "NA"],
        "b": ["008", "x"],
        "same": [True, False],
    }
    assert pairs["same"].dtype == bool


@pytest.mark.parametrize(
    ("text", "lines"),
    [("1,2\n\n3,4\n", [1, 3]), ("a,b\n1,2\n3,4\n", [2, 3]), ("a,b,same\n1,2,\n3,4\n", [2, 3])],
)
def test_unlabelled_csv_even_with_numbers_for_names(read, text, lines):
    assert read(text).to_dict("list") == {"a": ["1", "3"], "b": ["2", "4"], "line": lines}


@pytest.mark.parametrize("separator", ["\t", " ", "   ", ",", ";"])
@pytest.mark.parametrize("title", ["", "View 2\n"])
def test_lfw_list(read, separator, title):
    assert read(title + LFW.replace("\t", separator)).to_dict("list") == {
        "a": ["Ann/Ann_0001.jpg", "Ann/Ann_0002.jpg", "Bo_Ek/Bo_Ek_0001.jpg", "Cy/Cy_0003.jpg"],
        "b": ["Ann/Ann_0004.jpg", "Bo_Ek/Bo_Ek_0001.jpg", "Bo_Ek/Bo_Ek_0012.jpg", "Ann/Ann_0002.jpg"],
        "line": [line + bool(title) for line in (2, 3, 4, 5)],
        "same": [True, False, True, False],
        "fold": [0, 0, 1, 1],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,same\nx,y,1\nx,z,maybe\n", "line 3: 'maybe' in column same"),
        ("a,b,same\nx,y,1\nx,z\n", "line 3: the cell in column same"),
        ("a,b\nx,y\nx,\n", "line 3: the cell in column b is empty"),
        ("left,right,label\nx,y,1\n", "line 1: .*header must name"),
        ("x,y\nx,y,1,2\n", "line 2: more than three cells"),
        ("x.jpg y.jpg\n", "line 1: expected two names"),
        (LFW[: LFW.index("Cy")], "line 1: .*promises 4 pairs, and the list has 3"),
        (LFW[:-3], "line 5: expected an LFW pair"),
        ("10\t300\n", "line 1: .*promises 6000 pairs, and the list has 0"),
        ("1\nAnn\t1\t2\nAnn\t1\t3\n", "line 1: .*promises 1 matches"),
    ],
)
def test_errors(read, text, message):
    with pytest.raises(InputError, match=f"pairs.txt, {message}"):
        read(text)


@given(st.text("ab10,;\t\" \n\r\u00a0'", max_size=20))
@example('""\u00a0\n')
def test_any_text_gives_pairs_or_a_message(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "any.csv"
    file.write_bytes(text.encode())
    try:
        sound = read_pairs(file)[["a", "b"]].ne("").all(axis=None)
    except InputError as error:
        sound = "any.csv" in str(error)
    assert sound


def test_real_lfw_lists(data):
    view2 = read_pairs(data / "lists/lfw/pairs.txt")
    assert view2.groupby(["fold", "same"]).size().tolist() == [300] * 20
    view1 = read_pairs(data / "lists/lfw/pairsDevTest.txt")
    assert view1.columns.tolist() == ["a", "b", "line", "same"]
    assert view1["same"].tolist() == [True] * 500 + [False] * 500
    assert all((data / "lfw-a" / name).is_file() for name in [*view1["a"], *view1["b"]])
