from unittest.mock import patch

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from dface.errors import StoreError
from dface.stores.store import Store


@st.composite
def arrays_and_indices(draw):
    shape = draw(st.lists(st.integers(1, 5), min_size=1, max_size=3))
    chunks = [draw(st.integers(1, length + 1)) for length in shape]
    where = []
    for length, size in list(zip(shape, chunks, strict=True))[: draw(st.integers(1, len(shape)))]:
        first = draw(st.integers(0, length - 1))
        start = first - first % size
        where.append(draw(st.sampled_from([slice(start, start + size)] * 4 + [first, slice(first, None)])))
    return shape, chunks, tuple(where), draw(st.sampled_from([("float32", np.nan), ("uint8", 0)]))


@given(arrays_and_indices())
def test_chunk_files_and_zarr_read_what_the_other_writes(tmp_path_factory, drawn):
    shape, chunks, where, (dtype, fill) = drawn
    store = Store.at(tmp_path_factory.mktemp("store"))
    array = zarr.create_group(store.path).create_array(
        "x", shape=shape, chunks=chunks, dtype=dtype, fill_value=fill, compressors=None
    )
    expected, values = np.full(shape, fill, dtype), np.arange(np.prod(shape), dtype=dtype).reshape(shape) + 1
    np.testing.assert_array_equal(store.read("x", where), expected[where], strict=True)
    expected[where] = values[where]
    store.write("x", where, values[where])
    np.testing.assert_array_equal(array[...], expected)
    array[...] = values + 1
    np.testing.assert_array_equal(store.read("x", where), (values + 1)[where], strict=True)


def test_an_array_of_slabs_is_read_whole_with_or_without_all_its_chunks(tmp_path):
    values = np.arange(24, dtype="f4").reshape(4, 3, 2)
    zarr.create_group(tmp_path).create_array("x", data=values, chunks=(1, 3, 2), compressors=None, fill_value=-1)
    np.testing.assert_array_equal(Store.at(tmp_path).read("x"), values, strict=True)
    (tmp_path / "x/c/2/0/0").unlink()
    values[2] = -1
    np.testing.assert_array_equal(Store.at(tmp_path).read("x"), values, strict=True)


def test_a_chunk_that_is_cut_short_is_refused(tmp_path):
    zarr.create_group(tmp_path).create_array("x", data=np.ones((4, 2), "f4"), chunks=(2, 2), compressors=None)
    (tmp_path / "x/c/1/0").write_bytes(bytes(12))
    with pytest.raises(StoreError, match="x/c/1/0 is cut short"):
        Store.at(tmp_path).read("x", slice(2, 4))


@given(st.lists(st.integers(0, 29), min_size=1, max_size=40))
def test_scattered_rows_come_in_the_order_asked_for(tmp_path_factory, rows):
    folder, values = tmp_path_factory.mktemp("store"), np.arange(60).reshape(30, 2)
    zarr.create_group(folder).create_array("x", data=values, chunks=(2, 2), shards=(8, 2))
    with patch("dface.stores.store._REQUEST_NUMBERS", 12):
        np.testing.assert_array_equal(Store.at(folder).read_rows("x", np.array(rows)), values[rows])
