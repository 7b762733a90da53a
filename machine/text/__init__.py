"""Systems that locate a query by its tags, title and description.

Each top-level module is one system. The subpackages are stages, and each imports only from those
before it: `preprocessing`, `indexing`, `candidates`, `ranking`.
"""
