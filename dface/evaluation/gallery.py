"""Finding a protocol's faces among the user's images or embeddings, before any work starts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dface.arrays import Floats, Integers
from dface.errors import InputError
from dface.evaluation.protocol import Protocol
from dface.images.sources import list_source
from dface.status import OK
from dface.stores.store import Store
from dface.tables.names import NameIndex

_SHOWN = 5


def find_images(protocol: Protocol, source: str | Path) -> pd.DataFrame:
    """`list_source`'s table: of a benchmark's images under the lists' names, or of the whole source."""
    try:
        images = list_source(source)
    except InputError as error:
        raise InputError(f"{error}. {protocol.distributor}".strip(". ")) from None
    if protocol.listed is None:
        return images
    images = images[images["stamp"].ne("")]
    found = images.iloc[
        _find(protocol.listed["name"].tolist(), images["name"].tolist(), source, protocol.distributor)
    ]
    return found.reset_index(drop=True).assign(
        **{str(name): column.to_numpy() for name, column in protocol.listed.items()}
    )


def find_embeddings(
    protocol: Protocol, source: str | Path | None, names: list[str], vectors: Floats
) -> tuple[pd.DataFrame, Floats]:
    """The table of faces, and each row's vector."""
    faces = protocol.listed
    if faces is None:
        folders = [name.rpartition("/")[0] for name in names]
        faces = list_source(source) if source else pd.DataFrame({"name": names, "subject": folders})
    vectors = vectors[_find(faces["name"].tolist(), names, "the embeddings", "")]
    reasons = np.where(np.isfinite(vectors).all(axis=1), "", "its embedding is not finite")
    return _usable(protocol, faces.reset_index(drop=True), reasons.tolist()), vectors


def usable_faces(protocol: Protocol, images: pd.DataFrame, faces: Store) -> pd.DataFrame:
    reasons = np.where(faces.read("status") == OK, "", faces.read("reason"))
    return _usable(protocol, images.drop(columns=["file", "stamp"]), reasons.tolist())


def _find(wanted: list[str], names: list[str], where: str | Path, advice: str) -> Integers:
    rows = NameIndex(names).rows(wanted)
    if missing := [name for name, row in zip(wanted, rows, strict=True) if row < 0]:
        count = f"{len(missing):,} of the {len(wanted):,} faces that are listed"
        raise InputError(f"{count} are not in {where}: {_some(missing)}. {advice}".strip(". "))
    return rows


def _usable(protocol: Protocol, faces: pd.DataFrame, reasons: list[str]) -> pd.DataFrame:
    """A benchmark's figure needs every face. Of the user's own, those that failed are left out."""
    failed = [f"{name} ({reason})" for name, reason in zip(faces["name"], reasons, strict=True) if reason]
    if failed and protocol.listed is not None:
        raise InputError(f"{len(failed):,} of the faces that are listed can't be used: {_some(failed)}")
    return faces[[not reason for reason in reasons]]


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else "")
