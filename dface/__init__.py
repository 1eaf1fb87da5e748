"""Face descriptors learnt without labels from your own gallery.

Names are imported on first use, so that ``dface --help`` loads neither Numba nor Dask.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dface.version import __version__ as __version__

if TYPE_CHECKING:
    from dface import datasets as datasets
    from dface import plot as plot
    from dface.errors import DfaceError as DfaceError
    from dface.evaluation.evaluate import evaluate as evaluate
    from dface.method.descriptor import FaceDescriptor as FaceDescriptor
    from dface.method.estimators import RICA as RICA
    from dface.method.estimators import WPCA as WPCA
    from dface.method.joint_bayesian import JointBayesian as JointBayesian
    from dface.pipeline.group import group as group
    from dface.pipeline.info import info as info
    from dface.pipeline.info import open as open
    from dface.pipeline.loaded import load_gallery as load_gallery
    from dface.pipeline.loaded import load_model as load_model
    from dface.pipeline.remove import remove as remove
    from dface.pipeline.search import search as search
    from dface.pipeline.stages import encode as encode
    from dface.pipeline.stages import fit as fit
    from dface.pipeline.stages import ingest as ingest
    from dface.pipeline.stages import run as run
    from dface.pipeline.verify import verify as verify
    from dface.plot.pages import report as report
    from dface.recipe import Recipe as Recipe
    from dface.recipe import make_recipe as make_recipe
    from dface.showcase import demo as demo

_HOMES = {
    "errors": ["DfaceError"],
    "evaluation.evaluate": ["evaluate"],
    "method.descriptor": ["FaceDescriptor"],
    "method.estimators": ["RICA", "WPCA"],
    "method.joint_bayesian": ["JointBayesian"],
    "pipeline.group": ["group"],
    "pipeline.info": ["info", "open"],
    "pipeline.loaded": ["load_gallery", "load_model"],
    "pipeline.remove": ["remove"],
    "pipeline.search": ["search"],
    "pipeline.stages": ["encode", "fit", "ingest", "run"],
    "pipeline.verify": ["verify"],
    "plot.pages": ["report"],
    "recipe": ["Recipe", "make_recipe"],
    "showcase": ["demo"],
}
_PACKAGES = ("datasets", "plot")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"dface.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"dface.{home}"), name)
    raise AttributeError(f"module 'dface' has no attribute {name!r}")


def __dir__() -> list[str]:
    return ["__version__", *_PACKAGES, *(name for names in _HOMES.values() for name in names)]
