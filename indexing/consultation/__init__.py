"""The last round of the cascade, in which the agents think with a language model.

It leaves the earlier rounds' results as they are, so a record can always fall back on them.
"""
