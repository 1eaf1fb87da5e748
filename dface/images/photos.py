"""The faces in a photo, found and placed on the canvas.

A first look at a small copy finds them. Closer looks, at each face upright and at one size, confirm it and place
its landmarks, which so depend little on the photo's size or format.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from dface.arrays import Floats, Pixels
from dface.images.decode import Decoded, decode
from dface.images.warp import fit_similarity, invert, scale_of, scaling, shift, warp
from dface.images.yunet import Detection, detect
from dface.recipe import CANVAS

LANDMARKS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
# YuNet's median positions on the canvas for LFW-a's View 1 training people.
_TEMPLATE = np.array([(49.2, 78.7), (94.9, 77.9), (72.1, 104.5), (53.9, 125.1), (92.7, 124.4)])
_WEIGHTS = np.array([1, 1, 0.3, 0.5, 0.5])  # the nose and the mouth move with pose and expression

_SEARCH_SIDE = 640  # pixels
_CLOSE_UP_SIDE, _CLOSE_UP_MARGIN = 112, 24  # at which a face that fills the photo is small enough to be found
_CHECK_SIDE, _CHECK_SCALE = 96, 0.6  # of a close look, beside the canvas
_DECODED_SIDE = 900
# Patches are whitened to their lowest frequencies, which a picture that is enlarged twice still has.
_MAX_ENLARGEMENT = 2


class Face(NamedTuple):
    detection: Detection  # in the pixels of the whole upright photo
    canvas: Pixels


def find_faces(content: bytes, weights: bytes, most: int | None = None) -> list[Face]:
    """Return the faces of an image file, from its centre outwards.

    Raises
    ------
    ImageError
        If the file can't be decoded.
    """
    return list(islice(_faces(content, weights), most))


def to_canvas(landmarks: Floats) -> Floats:
    """Return the (2, 3) similarity that puts a face with these `LANDMARKS` in the LFW-a frame's canvas."""
    return fit_similarity(landmarks, _TEMPLATE, _WEIGHTS)


def _faces(content: bytes, weights: bytes) -> Iterator[Face]:
    photo = decode(content, "RGB", _DECODED_SIDE)
    full_size = np.array(photo.pixels.shape[1::-1]) / photo.scale
    candidates = [found.moved(_to_whole(photo)) for found in _search(photo.pixels, weights)]
    confirmed: list[Detection] = []
    for candidate in sorted(candidates, key=lambda found: float(np.hypot(*found.centre - full_size / 2))):
        needed_scale = min(scale_of(to_canvas(candidate.landmarks)) / _MAX_ENLARGEMENT, 1)
        if photo.scale < needed_scale:
            photo = decode(content, "RGB", needed_scale * full_size.max())
        face = _confirm(photo.pixels, candidate.moved(invert(_to_whole(photo))), weights)
        if face is not None and not any(map((whole := face.moved(_to_whole(photo))).overlaps, confirmed)):
            confirmed.append(whole)
            yield Face(whole, warp(photo.grey, to_canvas(face.landmarks), CANVAS))


def _to_whole(photo: Decoded) -> Floats:
    return scaling(1 / photo.scale, 1 / photo.scale)


def _search(pixels: Pixels, weights: bytes) -> list[Detection]:
    small, to_small = _shrink(pixels, _SEARCH_SIDE)
    tiny, to_tiny = _shrink(small, _CLOSE_UP_SIDE)
    framed = np.pad(tiny, [(_CLOSE_UP_MARGIN, _CLOSE_UP_MARGIN)] * 2 + [(0, 0)])
    looks = [(small, to_small), (framed, shift(_CLOSE_UP_MARGIN, _CLOSE_UP_MARGIN) @ to_tiny @ to_small)]
    found = [face.moved(invert(to_look)) for image, to_look in looks for face in detect(weights, image)]
    kept: list[Detection] = []
    for face in sorted(found, key=lambda face: -face.confidence):
        if not any(map(face.overlaps, kept)):
            kept.append(face)
    return kept


def _shrink(pixels: Pixels, side: int) -> tuple[Pixels, Floats]:
    """Return a copy of at most that side and the (3, 3) map to it, quickly: no step is more than a halving."""
    image, scale = pixels, min(side / max(pixels.shape), 1)
    rows, columns = (max(round(length * scale), 1) for length in pixels.shape[:2])
    while image.shape[:2] != (rows, columns):
        size = max((image.shape[1] + 1) // 2, columns), max((image.shape[0] + 1) // 2, rows)
        image = np.asarray(cv2.resize(image, size), np.uint8)
    return image, scaling(columns / pixels.shape[1], rows / pixels.shape[0])


def _confirm(pixels: Pixels, candidate: Detection, weights: bytes) -> Detection | None:
    """YuNet's landmarks depend on where a face lies in its view, so one close look frames the next."""
    framed = _look(pixels, candidate, weights, mirrors=[False])
    return framed and _look(pixels, framed, weights, mirrors=[False, True])


def _look(pixels: Pixels, candidate: Detection, weights: bytes, mirrors: list[bool]) -> Detection | None:
    """Return the mean of the face as found in a close view, mirrored or not, if it is found each time."""
    middle = (_CHECK_SIDE - 1) / 2
    to_view = fit_similarity(candidate.landmarks, (_TEMPLATE - _TEMPLATE.mean(axis=0)) * _CHECK_SCALE + middle)
    view = warp(pixels, to_view, (_CHECK_SIDE, _CHECK_SIDE), cv2.INTER_LINEAR, cv2.BORDER_CONSTANT)
    expected, sightings = candidate.moved(to_view), []
    for is_mirrored in mirrors:
        found = map(_unmirror, detect(weights, view[:, ::-1])) if is_mirrored else detect(weights, view)
        if not (near := list(filter(expected.overlaps, found))):
            return None
        sightings.append(min(near, key=lambda face: float(np.hypot(*face.centre - expected.centre))))
    return Detection._make(np.mean(part, axis=0) for part in zip(*sightings, strict=True)).moved(invert(to_view))


def _unmirror(face: Detection) -> Detection:
    turned = face.moved(np.array([[-1, 0, _CHECK_SIDE - 1], [0, 1, 0]]))
    return turned._replace(landmarks=turned.landmarks[[1, 0, 2, 4, 3]])
