"""The YuNet face detector of Wu, Peng and Yu, through OpenCV."""

import threading
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from dface.arrays import Floats, Pixels
from dface.images.warp import move, scale_of

MIN_CONFIDENCE = 0.6
_SAME_FACE = 0.4  # the share of two boxes' union that lies in both
_LOADING = threading.Lock()


class Detection(NamedTuple):
    """A face in an image, in (x, y) pixels."""

    centre: Floats  # (2,), of its box
    size: Floats  # (2,)
    landmarks: Floats  # (5, 2): the eyes, the nose and the corners of the mouth, the image's left one first
    confidence: float

    def moved(self, similarity: Floats) -> Detection:
        size = self.size * scale_of(similarity)
        return Detection(move(self.centre, similarity), size, move(self.landmarks, similarity), self.confidence)

    def overlaps(self, other: Detection) -> bool:
        """Return whether half of the smaller box lies within the larger."""
        shared = _shared_area(self.centre - other.centre, self.size, other.size)
        return bool(shared > min(self.size.prod(), other.size.prod()) / 2)


def detect(weights: bytes, image: Pixels) -> list[Detection]:
    """Return the faces of an RGB image that are some 10 to 300 pixels wide. `weights` is the ONNX file's content.

    The network sees a face from several of its cells. Their mean is steadier than the best of them.

    Raises
    ------
    cv2.error
        If the weights are not YuNet's.
    """
    network = _network(weights, threading.get_ident(), max(image.shape).bit_length())
    network.setInputSize(image.shape[1::-1])
    _, found = network.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    rows = np.empty((0, 15)) if found is None else found.astype(float)  # type: ignore[redundant-expr, unused-ignore]
    rows[:, :2] += rows[:, 2:4] / 2
    faces = []
    while len(rows):
        best = rows[rows[:, 14].argmax()]
        shared = _shared_area(rows[:, :2] - best[:2], rows[:, 2:4], best[2:4])
        is_same = shared >= _SAME_FACE * (rows[:, 2:4].prod(axis=1) + best[2:4].prod() - shared)
        is_same[rows[:, 14].argmax()] = True  # even if its box is empty
        mean = np.average(rows[is_same], axis=0, weights=rows[is_same, 14] - MIN_CONFIDENCE + 1e-3)
        faces.append(Detection(mean[:2], mean[2:4], mean[4:14].reshape(5, 2), best[14]))
        rows = rows[~is_same]
    return faces


def _shared_area(offset: Floats, size: Floats, other_size: Floats) -> Floats:
    spans = (size + other_size) / 2 - np.abs(offset)
    return np.asarray(np.clip(spans, 0, np.minimum(size, other_size)).prod(axis=-1))


@lru_cache(maxsize=2048)
def _network(weights: bytes, _thread: int, _size_class: int) -> cv2.FaceDetectorYN:
    """Each thread has its own, since a network holds its image; and several, since a change of size is slow."""
    with _LOADING:
        # OpenCV 5 warns each time that it has no choice of processor to offer.
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        try:
            model, no_config = np.frombuffer(weights, np.uint8), np.empty(0, np.uint8)
            return cv2.FaceDetectorYN.create("onnx", model, no_config, (32, 32), MIN_CONFIDENCE, nms_threshold=1)
        finally:
            cv2.utils.logging.setLogLevel(level)
