"""Pictures of results: pattern maps, contact sheets, curves and the report."""
