"""The YuNet face detector of Wu, Peng and Yu, through OpenCV."""

import threading
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from dface.arrays import Floats, Pixels
from dface.images.warp import move, scale_of

MIN_CONFIDENCE = 0.6
_LOADING = threading.Lock()


class Detection(NamedTuple):
    """A face in an image, in (x, y) pixels."""

    centre: Floats  # (2,), of its box
    size: Floats  # (2,)
    landmarks: Floats  # (5, 2): the eyes, the nose and the corners of the mouth, the image's left one first
    confidence: float

    def moved(self, similarity: Floats) -> "Detection":
        size = self.size * scale_of(similarity)
        return Detection(move(self.centre, similarity), size, move(self.landmarks, similarity), self.confidence)

    def overlaps(self, other: "Detection") -> bool:
        """Return whether half of the smaller box lies within the larger."""
        spans = (self.size + other.size) / 2 - np.abs(self.centre - other.centre)
        shared = np.clip(spans, 0, np.minimum(self.size, other.size))
        return bool(shared.prod() > min(self.size.prod(), other.size.prod()) / 2)


def detect(weights: bytes, image: Pixels) -> list[Detection]:
    """Return the faces of an RGB image that are some 10 to 300 pixels wide. `weights` is the ONNX file's content.

    Raises
    ------
    cv2.error
        If the weights are not YuNet's.
    """
    network = _network(weights, threading.get_ident())
    network.setInputSize(image.shape[1::-1])
    _, found = network.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    rows = np.empty((0, 15)) if found is None else found.astype(float)  # type: ignore[redundant-expr, unused-ignore]
    return [Detection(row[:2] + row[2:4] / 2, row[2:4], row[4:14].reshape(5, 2), row[14]) for row in rows]


@lru_cache(maxsize=512)
def _network(weights: bytes, _thread: int) -> cv2.FaceDetectorYN:
    """Each thread has its own, since a network holds its image."""
    with _LOADING:
        # OpenCV 5 warns each time that it has no choice of processor to offer.
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        try:
            model, no_config = np.frombuffer(weights, np.uint8), np.empty(0, np.uint8)
            return cv2.FaceDetectorYN.create("onnx", model, no_config, (32, 32), MIN_CONFIDENCE)
        finally:
            cv2.utils.logging.setLogLevel(level)
