"""Outside sources: authority files, union catalogues, abstracts and the web."""
