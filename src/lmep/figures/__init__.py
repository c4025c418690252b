"""An evaluation's tables, curves and report, and what the HTML reports share."""
