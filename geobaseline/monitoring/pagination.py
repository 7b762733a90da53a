"""Pagination of queries and sequences."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, Select, func, select

PAGE_SIZE = 50


@dataclass(frozen=True)
class Page[T]:
    """One page of `rows`."""

    rows: Sequence[T]
    page_number: int  # One-based.
    page_count: int
    row_count: int  # On all pages.


def paginate_query(connection: Connection, query: Select[Any], page_number: int) -> Page[Row]:
    """Return page `page_number` of the results of `query`, clamped to the existing pages."""
    count_query = select(func.count()).select_from(query.order_by(None).subquery())
    row_count = connection.execute(count_query).scalar_one()
    return _build_page(
        row_count, page_number, lambda start, end: connection.execute(query.slice(start, end)).all()
    )


def paginate_rows[T](rows: Sequence[T], page_number: int) -> Page[T]:
    """Return page `page_number` of `rows`, clamped to the existing pages."""
    return _build_page(len(rows), page_number, lambda start, end: rows[start:end])


def _build_page[T](
    row_count: int, page_number: int, read_rows: Callable[[int, int], Sequence[T]]
) -> Page[T]:
    """Build a page with `read_rows(start, end)`, which returns that slice of the rows."""
    page_count = max(math.ceil(row_count / PAGE_SIZE), 1)
    page_number = min(max(page_number, 1), page_count)
    rows = read_rows((page_number - 1) * PAGE_SIZE, page_number * PAGE_SIZE)
    return Page(rows, page_number, page_count, row_count)
