"""One reader for each format but MARC and PICA, which are written too."""
