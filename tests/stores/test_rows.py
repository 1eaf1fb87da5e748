from contextlib import suppress

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from dface.stores.rows import Rows, first_places, lost_rows
from dface.stores.store import Store
from dface.stores.writer import Writer


class Killed(Exception):
    pass


def one_by_one(calls):
    for call in calls:
        call()


@given(st.lists(st.booleans(), min_size=1, max_size=14), st.integers(1, 5), st.integers(0, 6))
def test_erasing_keeps_the_other_rows_whole_wherever_it_is_cut_short(tmp_path_factory, doomed, chunk, n_calls):
    folder, doomed = tmp_path_factory.mktemp("rows"), np.array(doomed)
    store, numbers = Store.at(folder), np.arange(len(doomed)) + 1000.5
    writer = Writer(store, "descriptors", {}, {})
    writer.begin()
    writer.declare("descriptor", (len(doomed), 2), [chunk])
    store.write("descriptor", ..., np.c_[numbers, numbers])
    writer.put_coordinates("face", {"name": numbers.astype(str).astype(object)})
    allowed = iter(range(n_calls))

    def until_killed(calls):
        for call in calls:
            call()
            if next(allowed, None) is None:
                raise Killed

    with suppress(Killed):
        Rows(writer, until_killed).erase(doomed)
    Rows(Writer.reopen(store), one_by_one)

    left = store.read("descriptor")[:, 1]
    assert sorted(left) == numbers[~doomed].tolist()
    assert store.read("name").tolist() == left.astype(str).tolist()
    stored = b"".join(file.read_bytes() for file in folder.glob("descriptor/c/*/*"))
    assert not set(np.frombuffer(stored, "<f4")) & set(numbers[doomed])


@given(*[st.lists(st.text("aé/", max_size=2), max_size=8)] * 2)
def test_names_are_found_where_a_list_finds_them(stored, names):
    columns = pd.Index(stored, dtype="str"), pd.Series(names, dtype="str")
    assert first_places(*columns).tolist() == [names.index(name) if name in names else -1 for name in stored]
    assert lost_rows(*columns).tolist() == [
        name not in names or name in stored[:row] for row, name in enumerate(stored)
    ]
