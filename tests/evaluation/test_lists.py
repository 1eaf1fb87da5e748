import numpy as np
import pytest
from scipy.io import savemat

from dface.errors import InputError
from dface.evaluation.lists import (
    ADIENCE_AGE_GROUPS,
    feret_subject,
    find_list,
    read_adience,
    read_blufr,
    read_feret,
    read_lfw_people,
)

ADIENCE_HEADER = "user_id\toriginal_image\tface_id\tage\tgender\tx\n"
TEXTS = {
    "people.txt": "2\n1\nAnn_Lee\t2\n2\nBo\t1\nCy\t1\n",
    "coords.3368": "00001fa_93 10 20 30 21 20 30 20 40\n00001fb_93\t9.5\t20\t30\t21\n00002fa_94 1 2 3 4\n",
    "feret_gallery.srt": "00001fa_93.sfi \n00002fa_94.sfi \n",
    "fafb.srt": "00001fb_93.sfi\n",
    "fafc.srt": "00001fb_93\n",
    "dup1.srt": "00001fb_93.sfi \t00002fa_94.sfi\n",
    "dup2.srt": "00002fa_94.sfi\n",
    **{
        f"fold_{fold}_data.txt": ADIENCE_HEADER
        + f"u{fold}\ta.jpg\t7\t(25, 32)\t\t0\nu\tb.jpg\t8\t(25, 23)\tf\t0\nu\tc.jpg\t9\tNone\tm\t0\n"
        for fold in range(5)
    },
}
SPELLINGS = {
    "as published": lambda text: text,
    "saved on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "spaces and blank lines": lambda text: "\n" + text.replace("\t", "   ").replace("\n", "\n \n"),
}


def write_lists(folder, spell=SPELLINGS["as published"]):
    for filename, text in TEXTS.items():
        (folder / filename).write_bytes(spell(text).encode())
    return folder


@pytest.fixture(params=SPELLINGS)
def lists(request, tmp_path):
    return write_lists(tmp_path, SPELLINGS[request.param])


def cells(*contents):
    """A MATLAB cell array."""
    column = np.empty((len(contents), 1), object)
    for row, content in enumerate(contents):
        column[row, 0] = content
    return column


def write_blufr(folder, **changes):
    fields = {
        "imageList": cells("Ann_Lee_0001.jpg", "Bo_0001.jpg", "Bo_0002.jpg"),
        "labels": np.uint16([1, 2, 2]),
        "trainIndex": cells(np.uint16([1])),
        "testIndex": cells(np.uint16([2, 3])),
        "galIndex": cells(np.uint16([3])),
        "probIndex": cells(np.uint16([2])),
    } | changes
    savemat(folder / "blufr_lfw_config.mat", {key: value for key, value in fields.items() if value is not None})
    return folder


def test_a_list_is_found_in_its_folder_or_from_the_parent(tmp_path):
    (tmp_path / "lfw").mkdir()
    path = write_lists(tmp_path / "lfw") / "people.txt"
    assert find_list(tmp_path, "people.txt") == find_list(tmp_path / "lfw", "people.txt") == path
    with pytest.raises(InputError, match=r"pairs\.txt is not in"):
        find_list(tmp_path, "pairs.txt")
    with pytest.raises(InputError, match="not a folder"):
        find_list(path, "people.txt")


def test_lfw_people_in_folds(lists):
    assert read_lfw_people(lists / "people.txt") == [
        ["Ann_Lee/Ann_Lee_0001.jpg", "Ann_Lee/Ann_Lee_0002.jpg"],
        ["Bo/Bo_0001.jpg", "Cy/Cy_0001.jpg"],
    ]


def test_lfw_people_without_folds(tmp_path):
    path = tmp_path / "peopleDevTest.txt"
    with pytest.raises(InputError, match="can't be read"):
        read_lfw_people(path)
    path.write_text("1\nBo\t1")
    assert read_lfw_people(path) == [["Bo/Bo_0001.jpg"]]


def test_feret(lists):
    gallery, probes, landmarks = read_feret(lists)
    assert [feret_subject(stem) for stem in gallery] == ["00001", "00002"]
    assert probes["fb"] == probes["fc"] == ["00001fb_93"]
    assert probes["dup1"] == ["00001fb_93", "00002fa_94"]
    assert landmarks.loc["00001fa_93", ["left_eye_x", "right_eye_y", "mouth_y"]].tolist() == [10, 21, 40]
    assert landmarks.loc["00001fb_93"].dropna().tolist() == [9.5, 20, 30, 21]


def test_adience(lists):
    assert read_adience(lists).to_dict("records") == [
        {"name": f"u{fold}/landmark_aligned_face.7.a.jpg", "age_group": "(25, 32)", "fold": fold}
        for fold in range(5)
    ]


@pytest.mark.parametrize(
    ("filename", "content", "message"),
    [
        ("people.txt", " \n", "is empty"),
        ("people.txt", "1\nJosé 1\n", "line 2: not UTF-8"),
        ("people.txt", "Bo 1\n", "line 1: expected the number of people"),
        ("people.txt", "1\n\nBo\n", "line 3: expected a person's name"),
        ("people.txt", "1\nBo -1\n", "line 2: expected a person's name"),
        ("people.txt", "2\nBo 1\n", "line 1: this line promises 2 people, and 1 follow"),
        ("people.txt", "1\nBo 1\nCy 1\n", "line 3: expected the number of people"),
        ("people.txt", "2\n1\nBo 1\n", r"line 1: expected 2 fold\(s\), and the list has 1"),
        ("coords.3368", "00001fa_93 1 2 3\n", "line 1: expected a name, the x and y"),
        ("coords.3368", "00001fa_93 1 2 3 nan\n", "line 1: expected a name, the x and y"),
        ("coords.3368", "00001fa_93 3 2 1 2\n", "line 1: the first eye"),
        ("fafb.srt", "00001fb_93.sfi\nface.sfi\n", "line 2: 'face.sfi' is not the name"),
        ("dup2.srt", "00009fa_93.sfi\n", "line 1: 00009fa_93 has no eye positions"),
        ("fold_3_data.txt", "u a.jpg 7 (0, 2)\n", "line 1: expected a header"),
        ("fold_3_data.txt", ADIENCE_HEADER + "u a.jpg 7\n", "line 2: expected a user"),
        ("fold_3_data.txt", ADIENCE_HEADER + "u\t\t7\t(0, 2)\tf\n", "line 2: expected a user"),
        ("fold_3_data.txt", ADIENCE_HEADER, "has no face"),
    ],
)
def test_a_malformed_list_is_named_with_its_line(tmp_path, filename, content, message):
    (write_lists(tmp_path) / filename).write_text(content, encoding="latin-1")
    readers = {"people.txt": lambda lists: read_lfw_people(lists / filename), "fold_3_data.txt": read_adience}
    with pytest.raises(InputError, match=f"{filename},? {message}"):
        readers.get(filename, read_feret)(tmp_path)


def test_blufr(tmp_path):
    names, labels, [trial] = read_blufr(write_blufr(tmp_path))
    assert names == ["Ann_Lee/Ann_Lee_0001.jpg", "Bo/Bo_0001.jpg", "Bo/Bo_0002.jpg"]
    assert labels.tolist() == [1, 2, 2]
    assert [rows.tolist() for rows in trial] == [[0], [1, 2], [2], [1]]
    assert {array.dtype.name for array in (labels, *trial)} == {"int64"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"galIndex": None}, "no field 'galIndex'"),
        ({"labels": [1, 2]}, "2 labels for 3 images"),
        ({"testIndex": cells([0, 1])}, "testIndex holds something other"),
        ({"probIndex": cells([4])}, "probIndex holds something other"),
        ({"trainIndex": cells([1], [1])}, "number of trials"),
    ],
)
def test_a_malformed_blufr_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"blufr_lfw_config.mat .*{message}"):
        read_blufr(write_blufr(tmp_path, **changes))


@pytest.mark.parametrize("length", [0, 100, 300])
def test_a_truncated_blufr_is_refused(tmp_path, length):
    path = write_blufr(tmp_path) / "blufr_lfw_config.mat"
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match="can't be read as a MATLAB file"):
        read_blufr(tmp_path)


@pytest.fixture(scope="module")
def lfw_names(data):
    return sorted(path.relative_to(data / "lfw-a").as_posix() for path in data.glob("lfw-a/*/*.jpg"))


def test_real_lfw_people(data, lfw_names):
    folds, [train], [test] = (
        read_lfw_people(find_list(data / "lists", f"people{part}.txt")) for part in ("", "DevTrain", "DevTest")
    )
    assert (len(folds), len(train), len(test)) == (10, 9525, 3708)
    assert sorted(name for fold in folds for name in fold) == sorted(train + test) == lfw_names


def test_real_blufr(data, lfw_names):
    names, labels, trials = read_blufr(data / "lists")
    assert sorted(names) == lfw_names
    assert len({(name.split("/")[0], label) for name, label in zip(names, labels, strict=True)}) == 5749
    assert len(trials) == 10
    for train, test, gallery, probes in trials:
        assert sorted([*gallery, *probes]) == sorted(test)
        assert len(gallery) == len(set(labels[gallery])) == 1000
        assert set(labels[train]).isdisjoint(labels[test])


def test_real_feret(data):
    gallery, probes, landmarks = read_feret(data / "lists")
    assert len(gallery) == len(set(map(feret_subject, gallery))) == 1196
    assert {name: len(stems) for name, stems in probes.items()} == {
        "fb": 1195,
        "fc": 194,
        "dup1": 722,
        "dup2": 234,
    }
    assert landmarks.count().tolist() == [3368] * 4 + [3359] * 4


def test_real_adience(data):
    faces = read_adience(data / "lists")
    assert len(faces) == 17_424
    assert set(faces["age_group"]) == set(ADIENCE_AGE_GROUPS)
    assert faces.groupby("name")["fold"].nunique().max() == 1
