"""The ridge and self-training as steps of a fit: the sample's neighbors are sought in the whole gallery."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from dface.arrays import Integers, length, spans
from dface.method.ranking import Matches
from dface.method.self_training import choose_neighbors, learn_refinement, nearest_in_sample
from dface.pipeline.encoders import forget_encoder, load_encoder
from dface.pipeline.landmarks import read_landmarks
from dface.pipeline.pixels import read_canvases
from dface.pipeline.work import Work
from dface.pipeline.workers import Task, Workers
from dface.recipe import Recipe
from dface.stores.store import Store, fingerprint
from dface.stores.writer import Writer

_TASK_FACES = 512  # that share one reading of the sample


@dataclass(frozen=True)
class Refiner:
    faces: Store
    spectrum: Store
    recipe: Recipe
    work: Work

    def refine(self, rows: Integers, write_draft: Callable[[Writer], None], workers: Workers) -> Store:
        """A spectrum with the refined `mixtures`, and the `digest` of each of the other faces that was learnt from.

        ``rows`` are the faces outside the sample. ``write_draft`` writes the model that is WPCA alone.
        """
        writer, sample, chosen = self.work.writer("spectrum", "refined"), self.spectrum.read("training"), rows[:0]
        others, all_digests = self.work.writer("others"), self.faces.read("digest")[rows]
        if len(rows):
            draft = self.work.writer("model", "draft")
            if not draft.is_complete:
                write_draft(draft)
                draft.seal(fingerprint=fingerprint(self.work.made_from, self.work.recipe))
            self._seek_neighbors(draft.store, rows, all_digests, others, workers)
            nearest = Matches(others.store.read("score"), others.store.read("neighbor"))
            chosen = choose_neighbors(sample, nearest, self.spectrum.read("levels"), self.recipe)
        call = partial(self._refine, others.store, chosen, all_digests[chosen], len(sample) + len(rows), writer)
        workers.make(writer, "refine", call)
        return writer.store

    def _seek_neighbors(
        self, draft: Store, rows: Integers, digests: Integers, others: Writer, workers: Workers
    ) -> None:
        """Write each other face's components, and its nearest in the sample."""
        others.begin()
        for name, columns in {"components": len(self.spectrum.read("levels")), "neighbor": 1, "score": 1}.items():
            others.declare(name, (len(rows), columns), [_TASK_FACES])
        describe = partial(self._describe, draft, draft.attrs["fingerprint"], others.store)
        tasks = [
            Task(partial(describe, some, rows[some], digests[some]), length(some))
            for some in spans(len(rows), _TASK_FACES)
        ]
        try:
            workers.run(others, "seek neighbors", tasks, "faces")
        finally:
            forget_encoder()

    def _describe(
        self, draft: Store, draft_print: str, others: Store, some: slice, rows: Integers, digests: Integers
    ) -> None:
        encoder = replace(load_encoder(draft, draft_print), recipe=self.recipe.model_copy(update={"flip": False}))
        canvases = read_canvases(self.faces, rows, digests)
        landmarks = read_landmarks(self.faces, rows, self.recipe)
        components = encoder.components(encoder.histograms(canvases, landmarks))[:, 0]
        nearest = nearest_in_sample(
            self.spectrum.read("training"), components, self.spectrum.read("levels"), self.recipe
        )
        for name, values in {"components": components, "neighbor": nearest.rows, "score": nearest.scores}.items():
            others.write(name, some, values)

    def _refine(self, others: Store, chosen: Integers, digests: Integers, n_gallery: int, writer: Writer) -> None:
        sample, levels, mixtures = (self.spectrum.read(name) for name in ("training", "levels", "mixtures"))
        neighbors = others.read_rows("components", chosen) if len(chosen) else sample[:0]
        refinement = learn_refinement(sample, neighbors, n_gallery, levels, self.recipe)
        writer.put({"mixtures": mixtures @ refinement, "digest": digests})
