"""Face descriptors learnt without labels from your own gallery.

Names are imported on first use, so that ``dface --help`` loads neither Numba nor Dask.
"""

from dface.version import __version__ as __version__
lazy from dface import datasets as datasets
lazy from dface import plot as plot
lazy from dface.errors import DfaceError as DfaceError
lazy from dface.evaluation.evaluate import evaluate as evaluate
lazy from dface.method.descriptor import FaceDescriptor as FaceDescriptor
lazy from dface.method.estimators import RICA as RICA
lazy from dface.method.estimators import WPCA as WPCA
lazy from dface.method.joint_bayesian import JointBayesian as JointBayesian
lazy from dface.pipeline.group import group as group
lazy from dface.pipeline.info import info as info
lazy from dface.pipeline.info import open as open
lazy from dface.pipeline.loaded import load_gallery as load_gallery
lazy from dface.pipeline.loaded import load_model as load_model
lazy from dface.pipeline.remove import remove as remove
lazy from dface.pipeline.search import search as search
lazy from dface.pipeline.stages import encode as encode
lazy from dface.pipeline.stages import fit as fit
lazy from dface.pipeline.stages import ingest as ingest
lazy from dface.pipeline.stages import run as run
lazy from dface.pipeline.verify import verify as verify
lazy from dface.plot.pages import report as report
lazy from dface.recipe import Recipe as Recipe
lazy from dface.recipe import make_recipe as make_recipe
lazy from dface.showcase import demo as demo
