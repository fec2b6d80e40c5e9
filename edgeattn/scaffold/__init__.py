"""`edgeattn app`: a ready project from `apps/`, with a bundle in it."""
