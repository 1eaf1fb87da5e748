import numpy as np
import pytest
from scipy.io import savemat

from dface.datasets import make_faces, write_faces

N_PEOPLE, N_EACH = 12, 4


@pytest.fixture(scope="session")
def lfw(tmp_path_factory):
    """A small LFW: `images/`, and `lists/` for View 1, a View 2 of three folds and a BLUFR of two trials."""
    root = tmp_path_factory.mktemp("lfw")
    files = write_faces(root / "images", make_faces(N_PEOPLE, N_EACH, seed=1))
    people = sorted({file.parent.name for file in files})
    groups = [people[start : start + 4] for start in (0, 4, 8)]

    def pairs(group):
        same = [f"{person}\t{first}\t{first + 1}" for person in group for first in (1, 3)]
        return same + [
            f"{person}\t{n}\t{group[place - 1]}\t{n}" for place, person in enumerate(group) for n in (1, 2)
        ]

    def counted(group):
        return [str(len(group)), *(f"{person}\t{N_EACH}" for person in group)]

    (root / "lists").mkdir()
    for name, lines in {
        "pairsDevTest.txt": ["8", *pairs(groups[2])],
        "pairsDevTrain.txt": ["16", *pairs(people[:8])],
        "peopleDevTrain.txt": counted(people[:8]),
        "pairs.txt": ["3\t8", *(line for group in groups for line in pairs(group))],
        "people.txt": ["3", *(line for group in groups for line in counted(group))],
    }.items():
        (root / "lists" / name).write_text("\n".join(lines) + "\n")

    def cells(*values):
        column = np.empty((len(values), 1), object)
        column[:, 0] = values
        return column

    halves = np.arange(1, 25), np.arange(25, 49)
    blufr = {
        "imageList": cells(*(file.with_suffix(".jpg").name for file in files)),
        "labels": np.repeat(np.arange(1, 13), N_EACH),
        "trainIndex": cells(*halves),
        "testIndex": cells(*halves[::-1]),
        "galIndex": cells(*(test[:16:4] for test in halves[::-1])),
        "probIndex": cells(*(np.setdiff1d(test, test[:16:4]) for test in halves[::-1])),
    }
    savemat(root / "lists/blufr_lfw_config.mat", blufr)
    return root
