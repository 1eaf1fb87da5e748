"""Pictures of imaginary people, for the demo and for tests. They need no data and no network."""

from collections import Counter
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from dface.arrays import Array, Floats, Pixels
from dface.datasets.portrait import BETWEEN_EYES, Expression, Person
from dface.errors import SettingError
from dface.recipe import LFW_FRAME

_WIDTH_AND_HEIGHT = LFW_FRAME[::-1]


class SyntheticFaces(NamedTuple):
    """Drawn faces, a person's pictures side by side.

    Attributes
    ----------
    images : (face, 250, 250)
        In the LFW-a frame.
    subjects : (face,)
        Names such as "person_003".
    """

    images: Pixels
    subjects: NDArray[np.str_]


def make_faces(n_people: int = 20, n_each: int = 5, *, seed: int = 0) -> SyntheticFaces:
    """Draw faces that differ in shape and skin texture, under changing light, position and expression.

    Parameters
    ----------
    n_people, n_each
        How many people, and how many pictures of each. Raising either only adds pictures.
    seed
        Another seed gives other people.
    """
    if n_people < 1 or n_each < 1:
        raise SettingError(f"n_people and n_each must be at least 1, not {n_people} and {n_each}")
    if seed < 0:
        raise SettingError(f"the seed must not be negative, and is {seed}")
    images = np.empty((n_people, n_each, *LFW_FRAME), np.uint8)
    for number, pictures in enumerate(images):
        rng = np.random.default_rng([seed, number])
        person = Person(rng)
        pictures[:] = [_photograph(person, rng) for _ in range(n_each)]
    subjects = np.repeat([f"person_{number:03d}" for number in range(n_people)], n_each)
    return SyntheticFaces(images.reshape(-1, *LFW_FRAME), subjects)


def write_faces(folder: str | PathLike[str], faces: SyntheticFaces) -> list[Path]:
    """Save the faces in LFW's layout, as `person_003/person_003_0001.png`, and return their paths."""
    paths = []
    written: Counter[str] = Counter()
    for image, subject in zip(faces.images, faces.subjects, strict=True):
        written[subject] += 1
        path = Path(folder, subject, f"{subject}_{written[subject]:04d}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        # Noise does not compress, so more effort would only cost time.
        Image.fromarray(image).save(path, compress_level=1)
        paths.append(path)
    return paths


def _photograph(person: Person, rng: Generator) -> Pixels:
    degrees, scale = rng.uniform(-4, 4), rng.uniform(0.96, 1.04)
    pose: Array = cv2.getRotationMatrix2D(BETWEEN_EYES, degrees, scale)
    pose[:, 2] += rng.uniform(-2.5, 2.5, 2)
    figure = _posed(person.portrait(Expression.random(rng)), pose)
    cover = _posed(person.silhouette / np.float32(255), pose)
    background = _smooth_field(rng.uniform(90, 200) + rng.uniform(-35, 35, (5, 5)))
    light = _smooth_field(rng.uniform(0.8, 1.05) * rng.uniform(0.7, 1.25, (4, 4)))
    # The portrait is black where there is no one, so it is already scaled by its cover.
    scene = light * (figure + (1 - cover) * background)
    blurred = cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.4, 0.9))
    picture: Floats = blurred + rng.uniform(1.5, 3.5) * rng.standard_normal(LFW_FRAME, dtype=np.float32)
    return np.clip(np.rint(picture), 0, 255).astype(np.uint8)


def _posed(image: Floats, pose: Array) -> Array:
    return cv2.warpAffine(image, pose, _WIDTH_AND_HEIGHT, borderMode=cv2.BORDER_REPLICATE)


def _smooth_field(knots: Floats) -> Array:
    return cv2.resize(knots.astype(np.float32), _WIDTH_AND_HEIGHT, interpolation=cv2.INTER_CUBIC)
