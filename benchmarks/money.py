"""Measures the CPU time of claims, the account status and `pay` with a small and a large ledger.

Run it with `python -m benchmarks.money`.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
from sqlalchemy import insert, update

from benchmarks.studies import create_serving_study
from geobaseline.hits import claims, workers
from geobaseline.hits.accounting.schema import EntryKind, EntryState, account, ledger
from geobaseline.hits.recruiters import LINK_RECRUITER
from geobaseline.launching import launch
from geobaseline.links import make_links
from geobaseline.payments.account import get_account_status, set_budget
from geobaseline.payments.execution import pay
from geobaseline.study import Study

SMALL_ENTRY_COUNT = 10
CLAIM_COUNT = 200
WORKER_COUNT = 1200


@click.command()
@click.option(
    "--entries",
    "entry_count",
    default=60_000,
    show_default=True,
    help="Entries in the large ledger.",
)
def main(entry_count: int) -> None:
    """Print the CPU time of each operation with a small and a large ledger."""
    import pandas  # noqa: F401  Payout sheets need it, and its import time is excluded.

    small, large = _measure_operations(SMALL_ENTRY_COUNT), _measure_operations(entry_count)
    print(f"{'CPU ms':<10}{SMALL_ENTRY_COUNT:>10,}{entry_count:>10,}{'ratio':>8}")
    for name in small:
        print(
            f"{name:<10}{small[name]:>10.1f}{large[name]:>10.1f}{large[name] / small[name]:>8.1f}"
        )


def _measure_operations(entry_count: int) -> dict[str, float]:
    """Return each operation's CPU time in milliseconds, with `entry_count` owed entries."""
    with (
        tempfile.TemporaryDirectory() as directory,
        create_serving_study(Path(directory), 500) as study,
    ):
        set_budget(study, "1000000")
        launch(study, "main")
        tokens = [link.token for link in make_links(study, WORKER_COUNT)][:CLAIM_COUNT]
        for token in tokens:
            workers.record_consent(study.database, token, "I agree.")
        _insert_owed_entries(study, entry_count)
        claims_ms = _measure_cpu_ms(
            lambda: [claims.claim_assignment(study.database, token) for token in tokens]
        )
        return {
            "claim": claims_ms / CLAIM_COUNT,
            "figures": _measure_cpu_ms(lambda: get_account_status(study)),
            "pay": _measure_cpu_ms(lambda: pay(study)),
        }


def _insert_owed_entries(study: Study, entry_count: int) -> None:
    entry = {
        "round_id": 1,
        "recruiter": LINK_RECRUITER,
        "kind": EntryKind.REWARD,
        "state": EntryState.OWED,
        "cents": 150,
        "fee": 0,
        "earned_at": 0,
        "ticket": "CODE",
    }
    rows = [
        entry | {"worker_id": 1 + index % WORKER_COUNT, "hourly": index % 997}
        for index in range(entry_count)
    ]
    with study.database.begin_write() as connection:
        connection.execute(insert(ledger), rows)
        connection.execute(update(account).values(entered=150 * entry_count))


def _measure_cpu_ms(operation: Callable[[], object]) -> float:
    start = time.process_time()
    operation()
    return 1000 * (time.process_time() - start)


if __name__ == "__main__":
    main()
