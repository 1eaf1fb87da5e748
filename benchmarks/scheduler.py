"""What one task costs the scheduler and the client, which a cluster has one each of, against Dask's own `map`."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from distributed import Client, LocalCluster

from benchmarks.bench import Bench
from benchmarks.clock import LOOPBACK, timed
from dface.pipeline.encode import MAX_CHUNK_SIZE
from dface.pipeline.workers import Task, Workers
from dface.stores.rows import Rows
from dface.stores.store import Store
from dface.stores.writer import Writer

_N_TASKS = 3000


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    """The tasks carry what an encoding task does and do nothing, and the client records their rows."""
    parts = np.arange(_N_TASKS * MAX_CHUNK_SIZE, dtype=np.uint64).reshape(_N_TASKS, -1)
    with (
        tempfile.TemporaryDirectory(dir=bench.work) as out,
        LocalCluster(n_workers=1, threads_per_worker=32, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        workers, writer = Workers(progress=False), Writer(Store.at(out), "descriptors", {}, {})
        writer.begin()
        rows = Rows(writer, workers.call_all)
        rows.prepare({}, np.ones(parts.size, bool))

        def record(results: dict[int, Any]) -> None:
            written = parts[list(results)].ravel()
            rows.record(written.astype(int), written, {})

        def cost(run: Callable[[], Any]) -> tuple[float, float]:
            start = time.process_time()
            return timed(run, 1)[0], time.process_time() - start

        tasks = [Task(partial(len, (part, part.copy()))) for part in parts]
        workers.each("start", tasks[:100], "tasks", record)
        ours, cpu = cost(lambda: workers.each("nothing", tasks, "tasks", record))
        theirs, _ = cost(lambda: client.gather(client.map(len, [task.call.args[0] for task in tasks], pure=False)))
    yield {"tasks_a_second": _N_TASKS / ours, "cpu_ms_a_task": 1e3 * cpu / _N_TASKS, "ratio_to_map": theirs / ours}
