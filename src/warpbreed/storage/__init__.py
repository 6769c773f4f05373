"""What is saved, and how: the state of a search, its file, JSON documents, digests and locks.

Start with `state`, through which every part of a search saves and restores itself. A `State` goes
to disk through `checkpoint_file`. Models, programs and filters are each a `json_document`.
"""
