"""Keep text from files and headers as text, wherever it is shown."""


def printable(text: str) -> str:
    """`text` with control characters, such as terminal escape codes, spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def spreadsheet_cell(value: object) -> object:
    """`value`, behind an apostrophe if it is text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def count(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun: '1 file', '2,000 files'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
