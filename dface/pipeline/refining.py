"""The ridge and self-training as steps of a fit: the sample's neighbors are sought in the whole gallery."""

from dataclasses import dataclass, replace
from functools import partial

from dface.arrays import Integers
from dface.method.ranking import Matches
from dface.method.self_training import choose_neighbors, learn_refinement, nearest_in_sample
from dface.pipeline.encoders import forget_encoder, load_encoder
from dface.pipeline.landmarks import read_landmarks
from dface.pipeline.pixels import read_canvases
from dface.pipeline.work import Work
from dface.pipeline.workers import Task, Workers, length, spans
from dface.recipe import Recipe
from dface.stores.store import Store
from dface.stores.writer import Writer

_TASK_FACES = 512  # that share one reading of the sample


@dataclass(frozen=True)
class Refiner:
    faces: Store
    spectrum: Store
    recipe: Recipe
    others: Writer

    def describe_others(self, draft: Store, rows: Integers, workers: Workers) -> None:
        """With a model that is WPCA alone, find each other face's components and its nearest in the sample."""
        digests, width = self.faces.read("digest")[rows], len(self.spectrum.read("levels"))
        self.others.begin()
        for name, columns in {"components": width, "neighbor": 1, "score": 1}.items():
            self.others.declare(name, (len(rows), columns), [_TASK_FACES])
        describe = partial(self._describe, draft, draft.attrs["fingerprint"])
        tasks = [
            Task(partial(describe, some, rows[some], digests[some]), length(some))
            for some in spans(len(rows), _TASK_FACES)
        ]
        try:
            workers.run(self.others, "seek neighbors", tasks, "faces")
        finally:
            forget_encoder()

    def refine(self, rows: Integers, work: Work, workers: Workers) -> Store:
        """A spectrum with the refined `mixtures`, and the `digest` of each other face that was learnt from."""
        writer, sample, chosen = work.writer("spectrum", "refined"), self.spectrum.read("training"), rows[:0]
        if len(rows):
            nearest = Matches(self.others.store.read("score"), self.others.store.read("neighbor"))
            chosen = choose_neighbors(sample, nearest, self.spectrum.read("levels"), self.recipe)
        digests = self.faces.read("digest")[rows[chosen]]
        workers.make(writer, "refine", partial(self._refine, chosen, digests, len(sample) + len(rows), writer))
        return writer.store

    def _describe(self, draft: Store, draft_print: str, some: slice, rows: Integers, digests: Integers) -> None:
        encoder = replace(load_encoder(draft, draft_print), recipe=self.recipe.model_copy(update={"flip": False}))
        canvases, landmarks = (
            read_canvases(self.faces, rows, digests),
            read_landmarks(self.faces, rows, self.recipe),
        )
        components = encoder.components(encoder.histograms(canvases, landmarks))[:, 0]
        nearest = nearest_in_sample(
            self.spectrum.read("training"), components, self.spectrum.read("levels"), self.recipe
        )
        for name, values in {"components": components, "neighbor": nearest.rows, "score": nearest.scores}.items():
            self.others.store.write(name, some, values)

    def _refine(self, chosen: Integers, digests: Integers, n_gallery: int, writer: Writer) -> None:
        sample, levels, mixtures = (self.spectrum.read(name) for name in ("training", "levels", "mixtures"))
        neighbors = self.others.store.read_rows("components", chosen) if len(chosen) else sample[:0]
        refinement = learn_refinement(sample, neighbors, n_gallery, levels, self.recipe)
        writer.put({"mixtures": mixtures @ refinement, "digest": digests})
