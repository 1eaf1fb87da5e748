import numpy as np

from dface.stores.store import Store
from dface.stores.writer import COLUMN_CHUNK, Writer


def test_marks_add_up_across_chunks(tmp_path):
    writer, n_tasks = Writer(Store.at(tmp_path / "work.zarr"), "found", {}, {}), 2 * COLUMN_CHUNK + 5
    writer.begin()
    assert not writer.done("step", n_tasks).any()
    batches = [[n_tasks - 1, 0, COLUMN_CHUNK], [], [COLUMN_CHUNK - 1, 7], [2 * COLUMN_CHUNK]]
    for tasks in batches:
        writer.mark_done("step", np.array(tasks, int))
    expected = sorted(task for tasks in batches for task in tasks)
    assert np.flatnonzero(writer.done("step", n_tasks)).tolist() == expected
    assert np.flatnonzero(writer.store.array("done/step")[:]).tolist() == expected
