"""The images in a tar or zip file, each with the offset at which it can be read in place."""

import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from dface.errors import ImageError, InputError
from dface.images.entries import MAX_BYTES, TOO_MANY_BYTES, Entry, Row
from dface.images.files import SIGNATURE, SIGNATURE_BYTES, has_image_suffix, in_order, is_clutter
from dface.tables.places import opened, public, without_query

_COMPRESSED_TARS = (".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst")
_SUFFIXES = (".tar", ".zip", *_COMPRESSED_TARS)
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, UnicodeError)

# A tar has no checksums, and many give all their members one time: this much of each is summed for its stamp.
_SUMMED_BYTES = 2**18
# Of a zip member's header: the method, and the lengths of the name and the extra field that follow.
_ZIP_HEADER = struct.Struct("<8xH16xHH")
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800


class _Member(NamedTuple):
    file: str
    stamp: str


def is_archive(name: str) -> bool:
    """Return whether a file's name says that it is an archive."""
    return name.lower().endswith(_SUFFIXES)


def sort_key(name: str) -> str:
    """Return a file's name as it sorts: an archive's as a folder's does, with a slash."""
    return f"{name}/" if is_archive(name) else name


def list_archive(place: str, prefix: str = "") -> Iterator[Row]:
    """Yield an archive's images, sorted by name. Of members with one name the last counts, as in unpacking."""
    file_name = without_query(place).lower()
    if file_name.endswith(_COMPRESSED_TARS):
        raise InputError(
            f"{public(place)} is a compressed tar, which can't be read at random: "
            "decompress it to a plain .tar, or leave it out of the source"
        )
    scan = _scan_zip if file_name.endswith(".zip") else _scan_tar
    with opened(place) as stream:
        try:
            members = scan(place, stream)
        except _DAMAGE as error:
            raise InputError(f"{public(place)} is truncated, damaged or not a plain {file_name[-3:]}") from error
    for name, raw in in_order([name for name in members if name and not is_clutter(name)]):
        yield prefix + name, *members[raw], name.rpartition("/")[0]


def unzip(packed: bytes, size: int, crc: int) -> bytes | ImageError:
    """Return a zip member's content. `zipfile` would first read the whole directory, for each chunk of faces."""
    with suppress(struct.error, zlib.error):
        method, *lengths = _ZIP_HEADER.unpack_from(packed)
        content = packed[_ZIP_HEADER.size + sum(lengths) :]
        if method == zipfile.ZIP_DEFLATED:
            content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, size + 1)
        if zlib.crc32(content[:size]) == crc:
            return content[:size]
    return ImageError("the archive's member is damaged")


def _tidy(name: str) -> str:
    """Return a member's path as one that stays within the archive."""
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def _scan_tar(place: str, stream: BinaryIO) -> dict[str, _Member]:
    members: dict[str, _Member] = {}
    with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if info.size < 0:  # tarfile would walk in a circle
                raise tarfile.ReadError
            name = _tidy(info.name)
            if info.islnk() and (target := members.get(_tidy(info.linkname))):
                members[name] = target
            elif info.isreg() and (member := _tar_member(place, stream, info)):
                members[name] = member
        # tarfile takes a missing or damaged header for the end. The true one is blocks of zeros.
        stream.seek(archive.offset)
        ending = stream.read(_SUMMED_BYTES)
        if len(ending) < tarfile.BLOCKSIZE or ending.strip(b"\0"):
            raise tarfile.ReadError
    return members


def _tar_member(place: str, stream: BinaryIO, info: tarfile.TarInfo) -> _Member | None:
    stream.seek(info.offset_data)
    head = stream.read(min(info.size, _SUMMED_BYTES))
    if not (has_image_suffix(info.name) or SIGNATURE.match(head[:SIGNATURE_BYTES])):
        return None
    entry = Entry(place, info.size, info.offset_data, fault="a sparse member of a tar" if info.issparse() else "")
    time = f"-{info.mtime}" if info.size > len(head) else ""
    return _Member(entry.text(), f"{info.size:x}-{zlib.crc32(head):x}{time}")


def _scan_zip(place: str, stream: BinaryIO) -> dict[str, _Member]:
    members: dict[str, _Member] = {}
    with zipfile.ZipFile(stream) as archive:
        infos = sorted(archive.infolist(), key=lambda info: info.header_offset)
        # Only a member's own header tells where its data starts, but it ends before the next one.
        offsets = [*(info.header_offset for info in infos), archive.start_dir]
        for info, end in zip(infos, offsets[1:], strict=True):
            if not 0 <= info.header_offset <= end:
                raise zipfile.BadZipFile
            if info.filename.endswith("/") or stat.S_ISLNK(info.external_attr >> 16):
                continue
            fault = _zip_fault(info)
            if has_image_suffix(info.filename) or (not fault and _starts_like_image(archive, info)):
                entry = Entry(
                    place, end - info.header_offset, info.header_offset, (info.file_size, info.CRC), fault
                )
                members[_tidy(_zip_name(info))] = _Member(entry.text(), f"{info.file_size:x}-{info.CRC:x}")
    return members


def _zip_fault(info: zipfile.ZipInfo) -> str:
    if info.flag_bits & _ZIP_ENCRYPTED:
        return "the archive's member is encrypted"
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "the archive's member is compressed by another method than Deflate"
    return TOO_MANY_BYTES if info.file_size > MAX_BYTES else ""


def _starts_like_image(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bool:
    with archive.open(info) as member:
        return SIGNATURE.match(member.read(SIGNATURE_BYTES)) is not None


def _zip_name(info: zipfile.ZipInfo) -> str:
    # The zip programs of Linux and macOS write UTF-8 without saying so.
    if not info.flag_bits & _ZIP_UTF8:
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename
