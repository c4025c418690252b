"""What a model says of an image, a series or a patient."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from lmep.items import Item
from lmep.reading import HasPart, Part, is_path
from lmep.records import data_frame


class _MayLackPath(HasPart):
    @property
    def path(self) -> Any:
        return self.part.path or None


@dataclass(frozen=True, kw_only=True)
class Prediction(_MayLackPath):
    """The likeliest label of a frame, or of a series or patient. What its frames do not share is None.

    Parameters
    ----------
    part : Part
        Which pixels. Its `path`, `frame`, `region`, `mask` and `segment` are attributes too.
    series, patient : str or None
    frames : int
    label : str
    score : float
    scores : dict
        The probability of every label.

    Returns
    -------
    Prediction

    Examples
    --------
    >>> lmep.train("lmep-demo/images", descriptor="lbp").classify("lmep-demo/query.dcm").label
    'head-ct'
    """

    # These are read from `part`. As fields, they show in `asdict` and in a DataFrame.
    path: Any = field(init=False, repr=False, compare=False)
    frame: Any = field(init=False, repr=False, compare=False)
    part: Part = field(default_factory=Part)
    series: str | None = None
    patient: str | None = None
    frames: int = 1
    label: str
    score: float
    scores: dict[str, float]

    def record(self) -> dict[str, Any]:
        """The fields as a dictionary that JSON can hold.

        Returns
        -------
        dict

        Examples
        --------
        >>> model = lmep.train("lmep-demo/images", descriptor="lbp")
        >>> model.classify("lmep-demo/query.dcm").record()["label"]
        'head-ct'
        """
        rest = {name: value for name, value in vars(self).items() if name != "part"}
        return self.part.record() | {"path": self.path, **rest}


class Predictions(list[Prediction]):
    """A list of predictions.

    Parameters
    ----------
    predictions : iterable of Prediction
    per : {"frame", "series", "patient"}
        What each is about.

    Returns
    -------
    Predictions

    Examples
    --------
    >>> len(lmep.train("lmep-demo/images", descriptor="lbp").predict("lmep-demo/images/cell"))
    16
    """

    def __init__(self, predictions: Iterable[Prediction] = (), per: str = "frame") -> None:
        super().__init__(predictions)
        self.per = per

    def to_pandas(self) -> Any:
        """The table of ``lmep predict --format csv``, for pandas, which must be installed.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> model = lmep.train("lmep-demo/images", descriptor="lbp")
        >>> list(model.predict("lmep-demo/query.dcm").to_pandas())[:5]
        ['path', 'frame', 'label', 'score', 'score abdomen-mr']
        """
        return data_frame(*prediction_table(self, scores=True))


def prediction_table(predictions: Predictions, *, scores: bool) -> tuple[list[dict[str, Any]], list[str]]:
    """The records, and the columns to show of them: with `scores`, one for each label too."""
    records, per = [prediction.record() for prediction in predictions], predictions.per
    parts = [name for name in ("region", "mask", "segment") if any(record[name] for record in records)]
    columns = [*(["path", "frame", *parts] if per == "frame" else [per, "frames"]), "label", "score"]
    if scores and records:
        columns += [f"score {name}" for name in records[0]["scores"]]
        for record in records:
            record |= {f"score {name}": score for name, score in record["scores"].items()}
    return records, columns


def in_common(items: list[Item]) -> dict[str, Any]:
    """The fields of a prediction for these items."""
    places = [
        item.part._asdict()
        | {"image": item.path or None, "mask": item.mask if is_path(item.mask) else None}
        | {"series": item.series, "patient": item.patient}
        for item in items
    ]
    shared: dict[str, Any] = {
        name: value if all(other[name] == value for other in places) else None
        for name, value in places[0].items()
    }
    return {"part": Part(*(shared.pop(name) for name in Part._fields)), "frames": len(items), **shared}
