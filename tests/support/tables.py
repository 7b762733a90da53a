"""Helpers for writing small table files and inspecting the rows that readers return."""


def write_text_file(directory, text, name="table.csv", encoding="utf-8"):
    """Write `text` in `encoding` to the file `name` in `directory`, and return its path."""
    path = directory / name
    path.write_bytes(text.encode(encoding))
    return path


def get_rows(table, *columns):
    """Return the `columns` of `table` as tuples. Raises `InputError` if it has problems."""
    return list(table.strict()[list(columns)].itertuples(index=False, name=None))
