"""The job that is run on each service and put through each failure, and what it must give."""

import numpy as np
import xarray as xr

from tests.helpers import SMALL_OPTIONS

N_CHUNKS = 10  # of the forty faces
OPTIONS = ["--align=lfw", "--chunk-size=4", "--quiet", *SMALL_OPTIONS]


def assert_same_descriptors(out, undisturbed, **options):
    """Read without dface, as another program would."""
    found = xr.open_zarr(f"{out}/descriptors.zarr", consolidated=False, **options)
    expected = xr.open_zarr(f"{undisturbed}/descriptors.zarr", consolidated=False)
    assert found.attrs["complete"]
    assert np.isfinite(found["descriptor"]).all()
    xr.testing.assert_allclose(found[["descriptor", "status"]], expected[["descriptor", "status"]], atol=1e-5)
