"""Every face's best matches in its own gallery, to a neighbors store.

A task takes a batch of faces through one stripe of the gallery, so its length does not grow with the gallery.
Each stripe is one pass over the batches, which adds to what the pass before it found.
"""

from functools import partial

import numpy as np

from dface.arrays import length, spans
from dface.method.ranking import Matches
from dface.pipeline.scan import Gallery
from dface.pipeline.workers import Task, Workers
from dface.stores.layouts import LAYOUTS
from dface.stores.lock import locked
from dface.stores.store import Store
from dface.stores.writer import Writer, delete

_STRIPE_NUMBERS = 2**29  # some seconds of one core, for a full batch
_TAKEN_NAMES = {*LAYOUTS["neighbors"], "rank"}


def write_neighbors(gallery: Gallery, neighbors: Store, top: int, workers: Workers) -> None:
    descriptors, top = gallery.store, min(top, gallery.n_faces - 1)
    identity = {"descriptors": gallery.fingerprint}, {"top": top}
    with locked(neighbors):
        writer = Writer(neighbors, "neighbors", *identity)
        if writer.is_complete:
            return

        # Passes write to two stores by turns: a task that was killed between its writes must find its input whole.
        spare = neighbors / ".spare"
        stripes, batch_size = gallery.spans(_STRIPE_NUMBERS), gallery.batch_size(top)
        turns = [writer, Writer(spare, "neighbors", *identity)][: len(stripes)]
        for turn in turns:
            turn.begin()
            for name in LAYOUTS["neighbors"]:
                turn.declare(name, (gallery.n_faces, top), [batch_size])
        writer.put_coordinates(
            "face",
            {
                f"manifest_{name}" if name in _TAKEN_NAMES else name: descriptors.read(name)
                for name in descriptors.attrs["coordinates"].split()
            },
        )

        source = None
        for number, stripe in enumerate(stripes, 1):
            target = turns[(len(stripes) - number) % 2].store
            add_stripe = partial(_add_stripe, gallery, stripe, top, source, target)
            tasks = [Task(partial(add_stripe, rows), length(rows)) for rows in spans(gallery.n_faces, batch_size)]
            workers.run(writer, f"pass {number} of {len(stripes)}", tasks, "faces")
            source = target
        writer.seal(descriptors=descriptors.path)
        delete(spare)


def _add_stripe(
    gallery: Gallery, stripe: slice, top: int, source: Store | None, target: Store, rows: slice
) -> None:
    if source is None:
        earlier = Matches.blank(length(rows), top)
    else:
        earlier = Matches(source.read("score", rows), source.read("neighbor", rows))
    matches = earlier.merge(gallery.scan(stripe, gallery.store.read("descriptor", rows), np.r_[rows], top))
    target.write("score", rows, matches.scores)
    target.write("neighbor", rows, matches.rows)
