"""A user's choice of alignment, checked, with its detector at hand."""

import os
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
import pandas as pd

from dface.datasets.download import fetch_detector
from dface.errors import DfaceError, InputError, SettingError
from dface.images.manifest import EYE_COLUMNS
from dface.images.placing import Alignment
from dface.images.yunet import detect
from dface.recipe import AlignmentName, WhichFaces
from dface.tables.places import public, reading

_ALIGNMENTS, _FACES = get_args(AlignmentName), get_args(WhichFaces)
_MAX_DETECTOR_BYTES = 2**26


def choose_alignment(how: str, faces: str | None = None, detector: str | Path | None = None) -> Alignment:
    if how not in _ALIGNMENTS:
        raise SettingError(f"unknown alignment {how!r}: choose from {', '.join(_ALIGNMENTS)}")
    if faces not in (None, *_FACES):
        raise SettingError(f"faces must be {' or '.join(_FACES)}, not {faces!r}")
    if how == "detect":
        return Alignment(how, faces or "all", _read_detector(detector or os.environ.get("DFACE_DETECTOR")))
    if faces or detector:
        raise SettingError(f"--faces and --detector go with --align detect, not {how}")
    return Alignment(how)


def require_eyes(alignment: Alignment, images: pd.DataFrame, source: str | Path) -> None:
    if alignment.how == "eyes" and not set(EYE_COLUMNS) <= set(images):
        raise InputError(
            f"{public(source)} gives no eye positions to align by: "
            f"give a manifest that has {', '.join(EYE_COLUMNS)}, or choose another --align"
        )


def _read_detector(given: str | Path | None) -> bytes:
    try:
        file = Path(given).expanduser() if given else fetch_detector()
    except DfaceError as error:
        raise DfaceError(f"{error}. Give a copy with --detector FILE or DFACE_DETECTOR") from error
    with reading(str(file)), file.open("rb") as stream:
        weights = stream.read(_MAX_DETECTOR_BYTES)
    try:
        detect(weights, np.zeros((32, 32, 3), np.uint8))
    except cv2.error:
        raise InputError(f"{file} is not the ONNX file of a YuNet detector") from None
    return weights
