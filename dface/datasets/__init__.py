"""Faces to work on: synthetic ones, drawn offline, and downloads of real ones."""

from dface.datasets.download import DISTRIBUTORS, fetch_detector, fetch_lfw
from dface.datasets.synthetic import SyntheticFaces, make_faces, write_faces

__all__ = ["DISTRIBUTORS", "SyntheticFaces", "fetch_detector", "fetch_lfw", "make_faces", "write_faces"]
