"""`lmep serve`: the viewer."""

from typing import Annotated

from typer import Option

from lmep.cli import options, terminal
from lmep.errors import needs_extra

Host = Annotated[
    str,
    Option("--host", metavar="HOST", help="Any but loopback opens the viewer to the network, unencrypted."),
]
Port = Annotated[
    int | None,
    Option("--port", min=0, max=65535, metavar="N", help="By default the first free from 8765; 0 for any."),
]


def serve(
    index: options.IndexFolder = options.DEFAULT_INDEX, host: Host = "127.0.0.1", port: Port = None
) -> None:
    """Browse and search an index in the browser."""
    from lmep.index import Index

    def announce(address: str) -> None:
        terminal.note(f"Serving {index} until Ctrl-C. Open this address; whoever has it can see the images:")
        print(address, flush=True)

    with needs_extra("web", "lmep serve"):
        from lmep.web.server import serve_until_stopped
    with Index(index, create=False) as opened:
        serve_until_stopped(opened, host, port, announce)
