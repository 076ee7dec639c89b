"""The optional stages of a record's way: plugins, specialists, questions and the vote."""
