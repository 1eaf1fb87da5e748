"""A sample's patches, and from them each block's filters and codebook: one task a block."""

from functools import partial

from dface.method.blocks import count_blocks
from dface.method.sampling import count_patches, sample_patches
from dface.method.vocabulary import learn_vocabulary
from dface.pipeline.sample import Sample
from dface.pipeline.work import Work
from dface.pipeline.workers import Task, Workers
from dface.recipe import Recipe
from dface.stores.store import Store
from dface.stores.writer import Writer


def learn(sample: Sample, work: Work, workers: Workers) -> Store:
    """A store with `filters` and `codebook`."""
    recipe, patches, vocabulary = sample.recipe, work.writer("patches"), work.writer("vocabulary")
    if not patches.is_complete:
        n_patches = count_patches(sample.store.array("regions").shape[1:], recipe)
        patches.begin()
        patches.declare("patches", (count_blocks(recipe), n_patches, recipe.patch_size, recipe.patch_size), [1])
        tasks = [Task(partial(_cut, sample.store, patches.store, block, recipe)) for block in sample.blocks]
        workers.run(patches, "patches", tasks, "blocks")
        patches.seal()
    if not vocabulary.is_complete:
        vocabulary.begin()
        declare_vocabulary(vocabulary, recipe)
        tasks = [Task(partial(_learn, patches.store, vocabulary.store, block, recipe)) for block in sample.blocks]
        workers.run(vocabulary, "learn", tasks, "blocks")
        vocabulary.seal()
    return vocabulary.store


def declare_vocabulary(writer: Writer, recipe: Recipe) -> None:
    writer.declare("filters", (count_blocks(recipe), recipe.n_filters, recipe.patch_size, recipe.patch_size), [1])
    writer.declare("codebook", (count_blocks(recipe), recipe.words, recipe.n_filters), [1])


def _cut(sample: Store, patches: Store, block: int, recipe: Recipe) -> None:
    patches.write("patches", block, sample_patches(sample.read("regions", block), block, recipe))


def _learn(patches: Store, vocabulary: Store, block: int, recipe: Recipe) -> None:
    filters, codebook = learn_vocabulary(patches.read("patches", block), block, recipe)
    vocabulary.write("filters", block, filters)
    vocabulary.write("codebook", block, codebook)
