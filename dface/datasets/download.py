"""Downloads of the funneled LFW and the face detector, and who to ask for the images that dface can't fetch."""

import tarfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

lazy import pooch  # It brings an HTTP library, which nothing else here needs.

from dface.errors import DfaceError

DISTRIBUTORS = {
    "lfw": (
        "LFW-a, the aligned LFW that the paper uses, is distributed by Lior Wolf, Tal Hassner and Yaniv "
        "Taigman; dface.datasets.fetch_lfw() downloads the funneled LFW, whose alignment differs."
    ),
    "feret": (
        "FERET's images are distributed by the US National Institute of Standards and Technology (NIST), "
        "under a signed agreement."
    ),
    "adience": (
        "Adience's images are distributed by Eran Eidinger, Roee Enbar and Tal Hassner, under a signed agreement."
    ),
}


class RemoteFile(NamedTuple):
    """A file to download: the name that it is saved under, its address and its checksum."""

    name: str
    url: str
    sha256: str


class Lfw(NamedTuple):
    """The folder of subject folders, and the folder of pair lists."""

    images: Path
    lists: Path


# The addresses and checksums are those of scikit-learn's LFW loader.
FUNNELED_ARCHIVE = RemoteFile(
    "lfw-funneled.tgz",
    "https://ndownloader.figshare.com/files/5976015",
    "b47c8422c8cded889dc5a13418c4bc2abbda121092b3533a83306f90d900100a",
)
PAIR_LISTS = (
    RemoteFile(
        "pairsDevTrain.txt",
        "https://ndownloader.figshare.com/files/5976012",
        "1d454dada7dfeca0e7eab6f65dc4e97a6312d44cf142207be28d688be92aabfa",
    ),
    RemoteFile(
        "pairsDevTest.txt",
        "https://ndownloader.figshare.com/files/5976009",
        "7cb06600ea8b2814ac26e946201cdb304296262aad67d046a16a7ec85d0ff87c",
    ),
    RemoteFile(
        "pairs.txt",
        "https://ndownloader.figshare.com/files/5976006",
        "ea42330c62c92989f9d7c03237ed5d591365e89b3e649747777b70e692dc1592",
    ),
)
DETECTOR = RemoteFile(
    "face_detection_yunet_2023mar.onnx",
    "https://huggingface.co/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)


def fetch_detector(folder: str | PathLike[str] | None = None) -> Path:
    """Download YuNet (230 kB) from its publisher, unless it is in the folder: by default the user's cache."""
    return _download(DETECTOR, _home(folder))


def fetch_lfw(
    folder: str | PathLike[str] | None = None,
    *,
    archive: RemoteFile = FUNNELED_ARCHIVE,
    pair_lists: Sequence[RemoteFile] = PAIR_LISTS,
) -> Lfw:
    """Download the funneled LFW (about 200 MB) and its three pair lists, unless they are already there.

    Parameters
    ----------
    folder
        Where to keep them. By default, `dface` in the user's cache folder.
    archive, pair_lists
        Where to get them, for those who have a mirror.

    Raises
    ------
    DfaceError
        If a download fails or has the wrong checksum. Calling again goes on from that file.
    """
    home = _home(folder)
    lfw = Lfw(images=home / "lfw_funneled", lists=home / "lists")
    for pair_list in pair_lists:
        _download(pair_list, lfw.lists)
    if not lfw.images.is_dir():
        packed = _download(archive, home)
        _unpack(packed, lfw.images)
        packed.unlink()
    return lfw


def _home(folder: str | PathLike[str] | None) -> Path:
    return Path(pooch.os_cache("dface") if folder is None else folder).expanduser()


def _download(file: RemoteFile, into: Path) -> Path:
    try:
        return Path(pooch.retrieve(file.url, f"sha256:{file.sha256}", file.name, into))
    except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError.
        raise DfaceError(f"can't download {file.name} from {file.url}: {error}") from error


def _unpack(archive: Path, target: Path) -> None:
    """Take the folder of the target's name out of the archive, so that it appears whole or not at all."""
    try:
        with TemporaryDirectory(dir=target.parent) as scratch, tarfile.open(archive) as members:
            # Debian 12's Python has no extraction filters, so the plain files inside the folder are copied out.
            folder = Path(scratch, target.name).resolve()
            for member in members:
                file = Path(scratch, member.name).resolve()
                if member.isfile() and file.is_relative_to(folder) and (content := members.extractfile(member)):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(content.read())
            folder.rename(target)
    except (OSError, EOFError, tarfile.TarError) as error:
        raise DfaceError(f"can't unpack {target.name} from {archive}: {error}") from error
