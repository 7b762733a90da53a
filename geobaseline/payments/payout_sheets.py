"""Payout sheets: CSV files of what the researcher must pay. Each entry is on one sheet only."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

from sqlalchemy import select, update

from geobaseline.core.errors import InputError
from geobaseline.hits.accounting import budget, ledger
from geobaseline.hits.accounting.currency import format_decimal
from geobaseline.hits.accounting.schema import EntryKind, EntryState, PaymentMethod
from geobaseline.hits.accounting.schema import ledger as entries
from geobaseline.hits.recruiters import is_platform
from geobaseline.hits.schema import workers
from geobaseline.payments.routing import Payment, format_worker_label
from geobaseline.study import Study

PAYOUTS_DIRECTORY = "payouts"
ID_BATCH_SIZE = 10_000  # Ids per statement, below the databases' limits on bound parameters.
SHEET_NAMES_QUERY = select(entries.c.via).filter_by(how=PaymentMethod.PAYOUT_SHEET).distinct()


def list_payout_sheets(study: Study) -> list[Path]:
    """Return the paths of the payout sheets of `study`, sorted by name."""
    return sorted((study.folder / PAYOUTS_DIRECTORY).glob("sheet-*.csv"))


def write_sheets(study: Study, payments: Sequence[Payment]) -> list[Path]:
    """Write a new sheet for `payments`, and any sheet that an interrupted run left unfinished.

    The caller holds the lock `LockName.PAYING`. Returns the paths that were written.

    Raises:
        InputError: If the new sheet's file already exists.
    """
    database = study.database
    with database.begin_read() as connection:
        sheet_name = f"sheet-{len(connection.scalars(SHEET_NAMES_QUERY).all()) + 1:03d}"
    sheet_path = _get_sheet_path(study, sheet_name)
    if payments and sheet_path.exists():
        raise InputError(
            f"{sheet_path} exists, but is not in the ledger, which happens after restoring a "
            "backup. Move it, run `pay` again, and pay only the amounts on the new sheet that are "
            "not on the old one."
        )
    assign_to_sheet = (
        update(entries)
        .filter_by(state=EntryState.OWED)
        .values(
            state=EntryState.SENDING,
            how=PaymentMethod.PAYOUT_SHEET,
            via=sheet_name,
            sent_at=database.clock(),
        )
    )
    entry_ids = [payment.entry_id for payment in payments]
    with database.begin_write() as connection:
        budget.lock_account(connection)
        for id_batch in batched(entry_ids, ID_BATCH_SIZE, strict=False):
            is_in_batch = entries.c.id.in_(id_batch)
            with_fee_query = select(entries).where(is_in_batch, entries.c.fee > 0)
            for entry in connection.execute(with_fee_query).all():
                ledger.update_entry(connection, entry, fee=0)  # A sheet has no platform fee.
            connection.execute(assign_to_sheet.where(is_in_batch))
        unfinished_query = SHEET_NAMES_QUERY.filter_by(state=EntryState.SENDING)
        unfinished_names = connection.scalars(unfinished_query).all()
    return [_finish_sheet(study, name) for name in sorted(unfinished_names)]


def _finish_sheet(study: Study, sheet_name: str) -> Path:
    """Write the file of the sheet `sheet_name`, mark its entries as paid, and return its path."""
    import pandas as pd

    from geobaseline.corpus.tables.writers import write_table

    entries_query = (
        select(entries, workers.c.name)
        .outerjoin_from(entries, workers, workers.c.id == entries.c.worker_id)
        .where(entries.c.via == sheet_name)
        .order_by(entries.c.worker_id, entries.c.id)
    )
    entries_by_payee: dict[int | str, list[ledger.Entry]] = defaultdict(list)
    with study.database.begin_read() as connection:
        currency = budget.get_balance(connection).currency
        for entry in connection.execute(entries_query):
            # A withdrawn worker has no id, and is identified by the completion code.
            entries_by_payee[entry.worker_id or entry.ticket].append(entry)
    rows = [_build_row(payee_entries, currency) for payee_entries in entries_by_payee.values()]
    sheet_path = _get_sheet_path(study, sheet_name)
    write_table(pd.DataFrame(rows), sheet_path)
    with study.database.begin_write() as connection:
        budget.lock_account(connection)
        connection.execute(update(entries).filter_by(via=sheet_name).values(state=EntryState.PAID))
    return sheet_path


def _build_row(payee_entries: Sequence[ledger.Entry], currency: str | None) -> dict[str, object]:
    """Return the sheet's row for one worker's `payee_entries`. Its keys are the CSV columns."""
    first_entry = payee_entries[0]
    subtotals = {
        kind.value: format_decimal(
            sum(entry.cents for entry in payee_entries if entry.kind == kind)
        )
        for kind in (EntryKind.REWARD, EntryKind.BONUS, EntryKind.COMPENSATION)
    }
    return {
        "worker": format_worker_label(first_entry.worker_id),
        "name": first_entry.name or "",
        "recruiter": first_entry.recruiter,
        "code": "" if is_platform(first_entry.recruiter) else first_entry.ticket,
        "amount": format_decimal(sum(entry.cents for entry in payee_entries)),
        "currency": currency,
        "tasks": sum(entry.kind == EntryKind.REWARD for entry in payee_entries),
        **subtotals,
    }


def _get_sheet_path(study: Study, sheet_name: str) -> Path:
    return study.folder / PAYOUTS_DIRECTORY / f"{sheet_name}.csv"
