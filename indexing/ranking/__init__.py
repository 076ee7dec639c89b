"""From a record's candidates to probabilities, and from those to a decision."""
