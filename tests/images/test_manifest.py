import numpy as np
import pytest

from dface.errors import InputError
from dface.images.sources import list_source


@pytest.fixture
def read(tmp_path):
    (tmp_path / "set/s1").mkdir(parents=True)
    (tmp_path / "set/s1/1.jpg").touch()

    def read(text):
        (tmp_path / "set/faces.csv").write_text(text)
        return list_source(tmp_path / "set/faces.csv")

    return read


def test_columns(read):
    images = read("Age;PATH;Name;Left Eye X;nose_y;Subject\n07;z.jpg;Zoe;1,5;;007\nNA;s1/1.jpg;;2;3;\n")
    assert images.columns.tolist()[:4] == ["name", "file", "stamp", "subject"]
    assert images.pop("stamp").eq("").tolist() == [True, False]
    np.testing.assert_array_equal(images.pop("nose_y"), [np.nan, 3])
    assert images.drop(columns="file").to_dict("list") == {
        "name": ["z.jpg", "s1/1.jpg"],
        "subject": ["007", ""],
        "age": ["07", "NA"],
        "manifest_name": ["Zoe", ""],
        "left_eye_x": [1.5, 2],
    }


def test_a_subject_is_one_however_its_accents_are_encoded(read):
    assert read("path,subject\ns1/1.jpg,José\n2.jpg,Jose\u0301\n")["subject"].nunique() == 1


def test_paths_are_relative_to_the_manifest_or_absolute(read, tmp_path):
    images = read(f"path\n.\\s1\\1.jpg\n{tmp_path}/set/2.jpg\n../3.jpg\n{tmp_path}/4.jpg\n")
    assert images["name"].tolist() == ["s1/1.jpg", "2.jpg", "../3.jpg", f"{tmp_path}/4.jpg"]
    files = ["set/s1/1.jpg", "set/2.jpg", "set/../3.jpg", "4.jpg"]
    assert images["file"].tolist() == [f"{tmp_path}/{file}" for file in files]
    assert images["subject"].tolist()[:2] == ["s1", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file\ns1/1.jpg\n", "line 1: expected a header that names path"),
        ("path\ns1/1.jpg\n\n./s1//1.jpg\n", "line 4: s1/1.jpg is already listed on line 2"),
        ("path,age\ns1/1.jpg,3\n,4\n", "line 3: the cell in column path is empty"),
        ("path,nose_x\ns1/1.jpg,left\n", "line 2: 'left' in column nose_x is not a number"),
        ("path,name,manifest_name\ns1/1.jpg\n", "line 1: .*would both be manifest_name"),
        ("path,age\ns1/1.jpg,3\nTotal,3\n", "line 3: 'Total' names no file"),
        ("path\n1.jpg\n", "none of the images .* exists"),
        *[
            (f"path,{column}\ns1/1.jpg,1\n", "line 1: .*needs a name that can be stored")
            for column in ("m/f", ".zattrs", "__x", "Zarr.json", "x" * 256)
        ],
    ],
)
def test_errors(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
