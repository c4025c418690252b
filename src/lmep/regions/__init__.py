"""Find where in an image a region matches: windows and landmarks to index, and the search among them."""
