"""Workers' links: personal links, and open links that create a worker for each visitor."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from geobaseline.core.errors import InputError
from geobaseline.hits import rounds, workers
from geobaseline.hits.errors import UnknownWorkerError
from geobaseline.hits.recruiters import LINK_RECRUITER
from geobaseline.hits.schema import rounds as round_rows
from geobaseline.hits.schema import workers as worker_rows
from geobaseline.study import Study

DEFAULT_PORT = 8000
MAX_LINKS_PER_CALL = 10_000


@dataclass(frozen=True)
class Link:
    """A worker's personal link.

    Attributes:
        worker: The worker's pseudonym, such as "W007".
        name: The researcher's label for the worker, or "".
        token: The secret that authenticates the worker.
        url: The URL to send to the worker. It contains `token`.
        used: Whether the worker has given consent.
    """

    worker: str
    name: str
    token: str
    url: str
    used: bool


def get_base_url(study: Study) -> str:
    """Return the public URL of `study` without a trailing slash, or the default loopback URL."""
    return study.settings.server.public_url.rstrip("/") or f"http://127.0.0.1:{DEFAULT_PORT}"


def make_links(
    study: Study, count: int = 0, names: str | Sequence[str] = (), *, base_url: str = ""
) -> list[Link]:
    """Create personal links for workers.

    Args:
        study: The study that the workers join.
        count: The number of unnamed links to create.
        names: Labels for further links, one link each. A name that already has a link keeps it.
        base_url: The server's URL. The default is `server.public_url`, or a loopback URL.

    Returns:
        The unnamed links and the links for `names`, in order of creation.

    Raises:
        InputError: A name looks like a pseudonym, or more than 10,000 links are requested.
    """
    names = [names] if isinstance(names, str) else names
    if reserved_names := [
        name for name in names if re.fullmatch(r"\s*W\d+\s*", name, re.IGNORECASE)
    ]:
        raise InputError(
            f"The name {reserved_names[0]!r} looks like a worker's pseudonym. Choose another name."
        )
    worker_names = [*dict.fromkeys(filter(None, map(str.strip, names))), *[None] * count]
    if len(worker_names) > MAX_LINKS_PER_CALL:
        raise InputError(
            f"At most {MAX_LINKS_PER_CALL:,} links can be made at once, got {len(worker_names):,}."
        )
    with study.database.begin_write() as connection:
        now = study.database.clock()
        tokens = {
            workers.get_or_create_worker(connection, now, LINK_RECRUITER, name).token
            for name in worker_names
        }
    return [link for link in list_links(study, base_url=base_url) if link.token in tokens]


def list_links(study: Study, *, base_url: str = "") -> list[Link]:
    """Return all personal links of `study`, with `base_url` in place of the default."""
    base_url = base_url or get_base_url(study)
    worker_query = select(worker_rows).filter_by(recruiter=LINK_RECRUITER, withdrawn=False)
    with study.database.begin_read() as connection:
        rows = connection.execute(worker_query.order_by(worker_rows.c.id)).all()
    return [
        Link(
            workers.format_pseudonym(row.id),
            row.name or "",
            row.token,
            f"{base_url}/w/{row.token}/",
            used=row.consented_at is not None,
        )
        for row in rows
    ]


def get_open_links(study: Study, *, base_url: str = "") -> dict[rounds.RoundKind, str]:
    """Return the open link of each running round of `study`, with `base_url` if it is given."""
    with study.database.begin_read() as connection:
        return {
            round_row.kind: f"{base_url or get_base_url(study)}/join/{round_row.open_token}"
            for round_row in rounds.list_all_rounds(connection)
            if round_row.open_token and round_row.state != "closed"
        }


def join_by_open_link(study: Study, open_token: str) -> str:
    """Create a worker for a visitor of the link with `open_token`, and return the worker's token.

    Raises:
        UnknownWorkerError: No running round has `open_token`.
    """
    round_query = select(round_rows.c.id).filter_by(open_token=open_token, closed_at=None)
    with study.database.begin_write() as connection:
        if not open_token.isalnum() or connection.scalar(round_query) is None:
            raise UnknownWorkerError
        return workers.get_or_create_worker(
            connection, study.database.clock(), LINK_RECRUITER
        ).token
