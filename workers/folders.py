"""Copying a folder between nodes, over Dask's connections and a piece at a time."""

import asyncio
import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import Any

Listing = dict[str, list[int]]  # by relative path: size, and modification time in ns

_PIECE_BYTES = 8 << 20
_PIECE_TIMEOUT_S = 120


def list_files(folder: Path) -> Listing:
    """A file that goes while they are listed is left out."""
    listing: Listing = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if S_ISREG((stat := path.stat()).st_mode):
                    listing[str(path.relative_to(folder))] = [stat.st_size, stat.st_mtime_ns]
    return listing


class FolderService:
    """A node's folders, by area and name. A Dask `rpc` to another node has the same methods."""

    def __init__(
        self, areas: Mapping[str, Path], adopt_checkpoint: Callable[[str, Path], None] | None = None
    ) -> None:
        self._areas = areas
        self._adopt_checkpoint = adopt_checkpoint

    def handlers(self) -> dict[str, Callable[..., Any]]:
        methods = (self.list_folder, self.read_piece, self.write_piece, self.finish_folder)
        return {method.__name__: method for method in methods}

    async def list_folder(self, area: str, name: str) -> Listing:
        return await asyncio.to_thread(list_files, self._areas[area] / name)

    async def read_piece(self, area: str, name: str, file: str, offset: int) -> bytes:
        def read() -> bytes:
            with (self._areas[area] / name / file).open("rb") as source:
                return os.pread(source.fileno(), _PIECE_BYTES, offset)

        return await asyncio.to_thread(read)

    async def write_piece(self, area: str, draft: str, file: str, piece: bytes) -> None:
        def write() -> None:
            path = self._areas[area] / draft / file
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as target:
                target.write(piece)

        await asyncio.to_thread(write)

    async def finish_folder(
        self, area: str, draft: str, name: str, listing: Listing | None
    ) -> None:
        """Puts the draft in place or, without a listing, deletes it."""
        root = self._areas[area]
        try:
            if listing is None:
                return
            for file, (_, modified_ns) in listing.items():
                os.utime(root / draft / file, ns=(modified_ns, modified_ns))
            if area == "checkpoints" and self._adopt_checkpoint:
                self._adopt_checkpoint(name, root / draft)
            elif not (root / name).exists():  # inputs are named by content, and may be in use
                (root / draft).rename(root / name)
        finally:
            shutil.rmtree(root / draft, ignore_errors=True)


async def copy_folder(source: Any, target: Any, area: str, name: str) -> None:
    """Each end is a `FolderService` or an `rpc`. The copy appears whole, or raises OSError."""

    async def call(method: Callable[..., Any], **arguments: Any) -> Any:
        try:
            return await asyncio.wait_for(method(area=area, **arguments), _PIECE_TIMEOUT_S)
        except RuntimeError as error:  # Dask's word for a connection that has been closed
            raise ConnectionError(error) from error

    draft = f"{name}.copy-{secrets.token_hex(4)}"
    listing, complete = await call(source.list_folder, name=name), None
    try:
        for file, (size, _) in listing.items():
            for offset in range(0, max(size, 1), _PIECE_BYTES):
                piece = await call(source.read_piece, name=name, file=file, offset=offset)
                await call(target.write_piece, draft=draft, file=file, piece=piece)
        if not listing or listing != await call(source.list_folder, name=name):
            raise FileNotFoundError(f"{name} is gone, or changed while it was copied")
        complete = listing
    finally:
        await call(target.finish_folder, draft=draft, name=name, listing=complete)
