"""lmep demo"""

from pathlib import Path

from lmep.cli import options, terminal
from lmep.cli.index import index
from lmep.cli.search import search

FOLDER = Path("lmep-demo")
NEXT = """
Open lmep-demo/hits.png. Then try:

  cd lmep-demo
  # Find a region, and fit the search to the labels
  lmep search query.dcm --index index --region 20,30,64,64 --sheet region.png
  lmep learn --index index
  # Find copies and wrong labels, and measure outlined lesions
  lmep audit images --labels labels.csv --report audit.html
  lmep features images --labels outlines.csv --lesions -o lesions.csv
  # Test a classifier, train it, and map its classes over an image
  lmep evaluate images --labels labels.csv --report report.html
  lmep train images --labels labels.csv -o tissue.model
  lmep segment tissue.model query.dcm --within tissue -o maps
  # Search and label in a browser
  lmep serve --index index

And on your own scans:

  lmep index FOLDER
  lmep search IMAGE --sheet hits.png"""


def demo(force: options.Force = False) -> None:
    """Build and search a small sample collection, in lmep-demo/."""
    from lmep.sample_data import write_collection

    terminal.note(f"Cutting tiles from the sample images of pydicom and scikit-image into {FOLDER}/images")
    write_collection(FOLDER, force)
    index([str(FOLDER / "images")], FOLDER / "index", labels=FOLDER / "labels.csv", regions=True)
    search([str(FOLDER / "query.dcm")], FOLDER / "index", sheet=FOLDER / "hits.png")
    terminal.say(NEXT)
