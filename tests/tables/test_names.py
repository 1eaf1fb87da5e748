import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dface.errors import InputError
from dface.tables.names import NameIndex

LFW_NAME = "Ann/Ann_0001.jpg"


@pytest.mark.parametrize(
    ("names", "wanted", "row"),
    [
        (["A.jpg", "a.jpg", "x/a.jpg"], "a.jpg", 1),
        (["A.jpg", "a.jpg", "x/a.jpg"], "./a.jpg", 1),
        (["s2/1.pgm", "s1/1.pgm"], ".\\s1\\1.pgm", 1),
        (["s2/1.pgm", "s1/1.pgm"], "S1/1.PNG", 1),
        (["s2/1.pgm", "s1/1.pgm"], "s1/1", 1),
        (["s1/1.png", "s1/1.pgm"], "S1/1.pgm", 1),
        (["s1/1.pgm", "s1/2.pgm"], "2.pgm", 1),
        (["Jose\u0301/1.jpg"], "José/1.jpg", 0),
        (["00001fa010_930831.tif"], "00001fa010_930831.sfi", 0),
        (["v1.2.jpg", "v1.3.jpg"], "v1.3", 1),
        (["Ann_0002.png", "Ann_0001.png"], LFW_NAME, 1),
        (["all/Bo_0001.png", "all/Ann_0001.png"], LFW_NAME, 1),
        (["lfw/Bo/Bo_0001.png", "lfw/Ann/Ann_0001.png"], LFW_NAME, 1),
        (["Bo/Bo_0001.png", "Ann/june/Ann_0001.png"], LFW_NAME, 1),
        (["Bo/Bo_0001.jpg", "Bo/Ann_0001.jpg"], LFW_NAME, -1),
        (["Bo/Ann_0001.jpg", "Cy/1.jpg"], LFW_NAME, -1),
        (["s2/1.pgm"], "s1/1.pgm", -1),
        (["1.pgm"], "s1/1.pgm", -1),
        (["xs1/1.pgm"], "s1/1.pgm", -1),
        (["1.pgm"], "", -1),
        ([], "1.pgm", -1),
    ],
)
def test_matching(names, wanted, row):
    assert NameIndex(names).rows([wanted]).tolist() == [row]


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (["s1/1.pgm", "s2/1.pgm"], "1.pgm"),
        (["x.jpg", "x.png"], "x"),
        (["Ab.jpg", "aB.jpg"], "ab.jpg"),
        (["s1/1.png", "old/s1/1.pgm"], "s1/1.pgm"),
        ([f"new/{LFW_NAME}", f"old/{LFW_NAME}"], LFW_NAME),
    ],
)
def test_several_candidates_are_named(names, wanted):
    with pytest.raises(InputError, match=", ".join(names)):
        NameIndex(names).rows([wanted])


def test_exact_look_ups_build_no_forgiving_index():
    index = NameIndex(["a.jpg"])
    assert index.rows(["a.jpg"]).dtype == index.rows([]).dtype == np.int64
    assert "_forgiving" not in vars(index)


places = st.tuples(st.integers(0, 11), st.integers(0, 2))


@given(st.lists(places, unique=True), st.lists(places))
def test_respelling_finds_the_same_face_or_none(held, wanted):
    index = NameIndex([f"s{person}/{shot}.pgm" for person, shot in held])
    rows = index.rows([f".\\S{person}\\{shot}.PNG" for person, shot in wanted])
    assert rows.tolist() == [held.index(place) if place in held else -1 for place in wanted]
