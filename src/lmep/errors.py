"""The failures that a user can mend. Each message is one line: the cause, then the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class LmepError(ValueError):
    """A failure of the input or the surroundings, not of the program."""


class BadOption(LmepError):
    """An option that means nothing, such as an unknown descriptor."""


class NotAnImage(LmepError):
    """A file that gives no image: a report, a text file, a volume's companion."""


class Unreadable(NotAnImage):
    """A file that should hold an image, but is truncated, damaged, forbidden or past a size limit."""


class TooSmall(LmepError):
    """An image, region or mask that leaves the descriptor nothing to count."""


class MissingExtra(LmepError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs `extra`."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"{purpose} needs the extra '{extra}': run pip install \".[{extra}]\" in the lmep checkout"
        ) from error
