"""Reading faces for a task."""

from dface.arrays import Integers, Pixels
from dface.errors import StoreError
from dface.method.sampling import digest_faces
from dface.stores.store import Store


def read_canvases(faces: Store, rows: Integers, digests: Integers) -> Pixels:
    """The very faces that the client planned for. Zarr would read a lost file as black, in silence."""
    canvases = faces.read_rows("pixels", rows)
    if (digest_faces(canvases) != digests).any():
        raise StoreError(f"{faces} has lost some of its files, or another run is changing it")
    return canvases
