"""The searches for candidate headings. None depends on another of the same iteration."""
