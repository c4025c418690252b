"""The calls of `Index` that give and export labels."""

import os
import unicodedata
from collections.abc import Iterable, Sequence

from lmep import output
from lmep.errors import BadOption, LmepError
from lmep.index import label_listing, labelling
from lmep.index.catalogue import CATALOGUE
from lmep.index.snapshot import Reader
from lmep.index.writer import writing
from lmep.items import Item
from lmep.reading import Source
from lmep.reading.labels.rows import EMPTY, caseless
from lmep.reading.part import as_box
from lmep.text import printable

LONGEST = 200


class HasLabels:
    _reader: Reader

    @property
    def writable(self) -> bool:
        """Whether this process may change the index."""
        return all(os.access(self._reader.folder / name, os.W_OK) for name in ("", CATALOGUE))

    def set_label(
        self,
        items: Item | int | Iterable[Item | int],
        label: str | None,
        *,
        region: Sequence[int] | None = None,
    ) -> list[str | None]:
        """Label items, or a box on each, all or none. Later runs keep the label, whatever their table says.

        Parameters
        ----------
        items : Item or id, or a list of them
            A hit that marks a place in its frame stands for that box.
        label : str or None
            ``""`` leaves them without a label. None takes back what this call gave, so that a table's label
            counts again. One that differs from a label in use only by letter case is spelled as that.
        region : (x, y, width, height), optional
            Label this box of the frame. It teaches `learn`, and is no item of its own.

        Returns
        -------
        list of str or None
            What this call had given to each before. Giving that again undoes the change.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     item = index.items()[0]
        ...     (before,) = index.set_label(item, "blurred")
        ...     print(index.item(item.id).label)
        ...     index.set_label(item, before)
        blurred
        ['blurred']
        """
        if not self.writable:
            raise LmepError(f"the index {self._reader.folder} is read-only: copy it to label it")
        box = None if region is None else as_box(region)
        label = label and _spelled(label, self.label_names())
        places = [
            (item.id, box or item.region) if isinstance(item, Item) else (int(item), box)
            for item in (items if isinstance(items, Iterable) else [items])
        ]
        with writing(self._reader, checked=False) as writer:
            return [labelling.give(writer.sql, writer.number, id, place, label) for id, place in places]

    def label_names(self) -> list[str]:
        """Every label in use, on items or on boxes.

        Returns
        -------
        list of str

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     sorted(index.label_names())
        ['abdomen-mr', 'cell', 'colon-ihc', 'head-ct', 'retina']
        """
        return self._reader.read(label_listing.names)

    def labelled_boxes(self, item: Item | None = None) -> list[Item]:
        """The boxes that `set_label` has labelled.

        Parameters
        ----------
        item : Item, optional
            Only those in its frame. Of a slide, these are the tiles that were labelled.

        Returns
        -------
        list of Item
            For each box, an item of its frame with the box's `region` and `label`.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     index.labelled_boxes()
        []
        """
        return self._reader.read(lambda at: label_listing.boxes(at, item))

    def export_labels(self, path: Source | None = None, *, force: bool = False) -> str:
        """All labelled items and boxes as a label table, which `labels` takes anywhere.

        Parameters
        ----------
        path : path, optional
            Where to write it.
        force : bool
            Replace a file that is no earlier export.

        Returns
        -------
        str
            The table as CSV, with absolute paths. Its column ``labelled_in`` is ``index`` or ``table``.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     index.export_labels("my-labels.csv").startswith("path,label,")
        True
        """
        text = self._reader.read(label_listing.table)
        if path is not None:
            output.check(os.fspath(path), output.LABELS, force=force, inputs=[self._reader.folder])
            with output.writing(os.fspath(path), output.LABELS, force=force) as scratch:
                scratch.write_text(text, "utf-8")
        return text


def _spelled(label: str, in_use: Sequence[str]) -> str:
    """`label` as a table's cell would give it back."""
    if label in in_use:
        return label
    label = printable(unicodedata.normalize("NFC", " ".join(label.split())))
    if len(label) > LONGEST:
        raise BadOption(f"a label has at most {LONGEST} characters, not {len(label):,}: shorten it")
    if label in EMPTY:
        raise BadOption(
            f"label tables read '{label}' as an empty cell: choose another word, such as 'unknown'"
        )
    return next((known for known in in_use if caseless(known) == caseless(label)), label)
