"""Figures. Each function draws on the matplotlib axes ``ax``, or on new ones, and returns them.

A store is given by its path, or as the dataset that `dface.open` returns.
"""

from dface.plot.curves import cmc, det, dir, roc, scores
from dface.plot.galleries import faces, gallery_map, hits
from dface.plot.models import filters, likeness, words
from dface.plot.pages import hits_page

__all__ = [
    "cmc",
    "det",
    "dir",
    "faces",
    "filters",
    "gallery_map",
    "hits",
    "hits_page",
    "likeness",
    "roc",
    "scores",
    "words",
]
