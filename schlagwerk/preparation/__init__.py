"""Getting a model: downloads, vocabularies, training and its evaluation."""
