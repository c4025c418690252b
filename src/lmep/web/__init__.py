"""The viewer: a JSON API over `lmep.Index`, and the page that uses it. Needs the extra `web`."""
