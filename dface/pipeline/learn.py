"""What is learnt before any face is described: the straightening, then each block's filters and codebook."""

from functools import partial

from dface.arrays import Integers
from dface.method.blocks import count_blocks
from dface.method.sampling import count_patches, sample_patches
from dface.method.straightening import MAX_FACES, learn_straightening
from dface.method.vocabulary import learn_vocabulary
from dface.pipeline.pixels import read_canvases
from dface.pipeline.sample import Sample
from dface.pipeline.work import Work
from dface.pipeline.workers import Task, Workers
from dface.recipe import Recipe
from dface.stores.store import Store
from dface.stores.writer import Writer


def straightener(
    faces: Store, rows: Integers, recipe: Recipe, base: Store | None, work: Work, workers: Workers
) -> Store | None:
    """A store with the `straightening`, if the recipe has one."""
    if not recipe.straighten:
        return None
    if base:
        return base
    writer, rows = work.writer("vocabulary", "straightening"), rows[:MAX_FACES]
    call = partial(_learn_straightening, faces, rows, faces.read("digest")[rows], recipe.seed, writer)
    workers.make(writer, "straighten", call)
    return writer.store


def learn(sample: Sample, work: Work, workers: Workers) -> Store:
    """A store with `filters` and `codebook`."""
    recipe, patches, vocabulary = sample.recipe, work.writer("patches"), work.writer("vocabulary")
    shape = sample.store.array("regions").shape[1:]
    if not patches.is_complete:
        n_patches = count_patches(shape, recipe)
        patches.begin()
        patches.declare("patches", (count_blocks(recipe), n_patches, recipe.patch_size, recipe.patch_size), [1])
        tasks = [Task(partial(_cut, sample.store, patches.store, block, recipe)) for block in sample.blocks]
        workers.run(patches, "patches", tasks, "blocks")
        patches.seal()
    if not vocabulary.is_complete:
        vocabulary.begin()
        declare_vocabulary(vocabulary, recipe)
        learn_block = partial(_learn, patches.store, shape[0], vocabulary.store, recipe)
        tasks = [Task(partial(learn_block, block)) for block in sample.blocks]
        workers.run(vocabulary, "learn", tasks, "blocks")
        vocabulary.seal()
    return vocabulary.store


def declare_vocabulary(writer: Writer, recipe: Recipe) -> None:
    writer.declare("filters", (count_blocks(recipe), recipe.n_filters, recipe.patch_size, recipe.patch_size), [1])
    writer.declare("codebook", (count_blocks(recipe), recipe.words, recipe.n_filters), [1])


def _learn_straightening(faces: Store, rows: Integers, digests: Integers, seed: int, writer: Writer) -> None:
    writer.put({"straightening": learn_straightening(read_canvases(faces, rows, digests), seed)})


def _cut(sample: Store, patches: Store, block: int, recipe: Recipe) -> None:
    patches.write("patches", block, sample_patches(sample.read("regions", block), block, recipe))


def _learn(patches: Store, n_regions: int, vocabulary: Store, recipe: Recipe, block: int) -> None:
    filters, codebook = learn_vocabulary(patches.read("patches", block), n_regions, block, recipe)
    vocabulary.write("filters", block, filters)
    vocabulary.write("codebook", block, codebook)
