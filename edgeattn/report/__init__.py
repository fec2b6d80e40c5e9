"""`edgeattn report`: what bundles hold and what was measured, as a page, CSV or Markdown."""
