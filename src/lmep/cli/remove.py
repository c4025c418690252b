"""lmep remove"""

from typing import Annotated

from typer import Argument

from lmep.cli import options, terminal
from lmep.text import count


def remove(
    paths: Annotated[list[str], Argument(metavar="PATH", help="Files, folders or URLs, present or not.")],
    folder: options.IndexFolder = options.DEFAULT_INDEX,
) -> None:
    """Drop images from an index. The files themselves stay."""
    from lmep.index import Index

    with Index(folder, create=False) as index:
        terminal.note(f"Removed {count(index.remove(*paths), 'file')} from {folder}.")
