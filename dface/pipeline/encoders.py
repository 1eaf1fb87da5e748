"""A model store as an `Encoder`."""

import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from dface.errors import StoreError
from dface.method.encoder import Encoder
from dface.stores.store import Store

_LOADING = threading.Lock()


def load_encoder(model: Store, model_print: str, mapped: bool = False) -> Encoder:
    """`read_encoder`, once. A process keeps one model, which its threads share."""
    with _LOADING:
        return _load(model, model_print, mapped)


def forget_encoder() -> None:
    _load.cache_clear()


def read_encoder(model: Store, model_print: str, mapped: bool = False) -> Encoder:
    """With ``mapped``, for a few faces, a local projection stays in its files."""

    def read(name: str) -> Any:
        if mapped and name == "projection" and (files := model.chunk_files(name)) and files.slabs:
            with suppress(FileNotFoundError):  # which is reported below
                return files.map_slabs()
        part = model.read(name)
        if np.isnan(np.vdot(part, part)):  # Zarr fills in a lost file
            raise _damaged(model)
        return part

    encoder = Encoder.load(model.recipe, read)
    if model.attrs.get("fingerprint") != model_print:
        raise _damaged(model)
    return encoder


_load = lru_cache(maxsize=1)(read_encoder)


def _damaged(model: Store) -> StoreError:
    return StoreError(f"{model} has lost some of its files, or another run is changing it")
