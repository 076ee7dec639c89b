"""Reading records and writing results.

In, led by `reading`: documents, archives, telling, items (readers, marc, pica), conversion.
Out, led by `writing`: sheets for people, and catalogue (marc, pica) for the library's system.
"""
