"""The checks that run before a round is launched. `quote` adds the checks on payment."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from geobaseline.core.formatting import format_count
from geobaseline.corpus.conditions import CONDITIONS, ConditionName, Modality
from geobaseline.corpus.items import Role
from geobaseline.hits.rounds import RoundKind, get_latest_round
from geobaseline.hits.schema import items, workers
from geobaseline.hits.settings import Settings
from geobaseline.monitoring import media_checks
from geobaseline.study import Study

MEDIA_SAMPLE_SIZE = 20  # The maximum number of items whose media files are read in full.
MODALITY_FILTERS: dict[Modality, ColumnElement[bool]] = {
    "sound": items.c.sound != "",
    "picture": items.c.picture != "",
    "text": (items.c.tags != "") | (items.c.title != "") | (items.c.description != ""),
}


@dataclass(frozen=True)
class Check:
    """The result of one pre-launch check.

    Attributes:
        passed: Whether the check passed.
        text: The finding and, if the check failed, the fix.
        blocking: Whether a failure prevents the launch. Otherwise it is a warning.
    """

    passed: bool
    text: str
    blocking: bool = False


def run_checklist(study: Study, kind: RoundKind, *, pilot: bool = False) -> list[Check]:
    """Check whether `study` is ready for a round of `kind`, or for a pilot if `pilot` is true."""
    settings = study.settings
    with study.database.begin_read() as connection:
        if kind == "main":
            checks = [
                *_check_main_items(connection, settings),
                *_check_qualified_workers(connection, settings),
                *_check_training_items(connection),
            ]
        else:
            checks = list(_check_qualification_items(connection, settings, pilot))
    return [
        *checks,
        *_check_media(study, kind),
        _check_public_url(settings),
        _check_consent_details(settings),
    ]


def _count_items(connection: Connection, role: Role) -> int:
    count_query = select(func.count()).select_from(items).filter_by(role=role, withdrawn=False)
    return connection.execute(count_query).scalar_one()


def _check_main_items(connection: Connection, settings: Settings) -> Iterator[Check]:
    item_count = _count_items(connection, "main")
    text = f"The main round has {format_count(item_count, 'item')}."
    if not item_count:
        text += " Add some with the role main."
    yield Check(item_count > 0, text, blocking=True)
    empty_values = dict.fromkeys(("sound", "picture", *settings.hits.text), "")
    empty_items_query = select(items.c.id).filter_by(role="main", withdrawn=False, **empty_values)
    if empty_item_ids := connection.scalars(empty_items_query.order_by(items.c.key)).all():
        yield Check(
            False,
            f"{format_count(len(empty_item_ids), 'item')}, such as {empty_item_ids[0]}, would show "
            f"workers nothing: no file, and no {' or '.join(settings.hits.text)}. "
            "Withdraw them, or workers can only guess.",
        )


def _check_qualified_workers(connection: Connection, settings: Settings) -> Iterator[Check]:
    if not settings.qualification.required:
        return
    qualified_query = select(func.count()).where(workers.c.qualified, ~workers.c.blocked)
    qualified_count = connection.execute(qualified_query).scalar_one()
    workers_text = format_count(settings.hits.workers, "qualified worker")
    text = f"Each HIT needs {workers_text}, and the study has {qualified_count:,}."
    has_enough_workers = qualified_count >= settings.hits.workers
    latest_round = get_latest_round(connection, "qualification")
    can_qualify = latest_round and not latest_round.pilot and latest_round.state != "closed"
    if not (has_enough_workers or can_qualify):
        text += (
            " Nobody can qualify yet. Launch the qualification too, or set "
            "qualification.required to false before launching."
        )
    yield Check(has_enough_workers, text)


def _check_qualification_items(
    connection: Connection, settings: Settings, pilot: bool
) -> Iterator[Check]:
    item_count = _count_items(connection, "qualification")
    min_item_count = 1 if pilot else settings.qualification.items
    items_text = format_count(item_count, "item")
    text = f"The qualification round has {items_text}, and needs {min_item_count}."
    if item_count < min_item_count:
        text += " Add more with the role qualification."
    yield Check(item_count >= min_item_count, text, blocking=True)
    if item_count == min_item_count and not pilot:
        yield Check(False, "There is no reserve for a worker whose video will not play. Add one.")
    if settings.qualification.tutorial:
        practice_count = _count_items(connection, "tutorial")
        text = f"The tutorial has {format_count(practice_count, 'practice item')}."
        if not practice_count:
            text += " Add one with the role tutorial."
        yield Check(practice_count > 0, text)


def _check_training_items(connection: Connection) -> Iterator[Check]:
    """Check that there are training items for each modality that the main items have.

    Items by the main items' uploaders do not count, because training excludes them.
    """
    count_query = select(
        *(
            func.count().filter(has_input).label(name)
            for name, has_input in MODALITY_FILTERS.items()
        )
    ).where(~items.c.withdrawn)
    main_items = items.alias()
    uploaders = (
        select(main_items.c.user)
        .filter_by(role="main", withdrawn=False)
        .where(main_items.c.user != "")
    )
    training_query = count_query.where(items.c.role == "training", items.c.user.not_in(uploaders))
    main_counts = connection.execute(count_query.where(items.c.role == "main")).mappings().one()
    training_counts = connection.execute(training_query).mappings().one()
    for modality, condition in _get_first_conditions().items():
        if main_counts[modality]:
            items_text = format_count(training_counts[modality], "training item")
            text = (
                f"Under {condition}, the machines have {items_text} with {modality}, "
                "by other uploaders."
            )
            if not training_counts[modality]:
                text += " Systems that need training will be skipped. Add some before the report."
            yield Check(training_counts[modality] > 0, text)


def _get_first_conditions() -> dict[Modality, ConditionName]:
    """Return the first condition that allows each modality, in the order of the conditions."""
    first_conditions: dict[Modality, ConditionName] = {}
    for condition in CONDITIONS.values():
        for modality in sorted(condition.inputs):
            first_conditions.setdefault(modality, condition.name)
    return first_conditions


def _check_media(study: Study, kind: RoundKind) -> Iterator[Check]:
    """Check that all media files exist, and that an evenly spaced sample is readable."""
    roles: list[Role] = ["main"] if kind == "main" else ["qualification", "tutorial"]
    rows = media_checks.list_items_with_media(study, *roles)
    if not rows:
        return
    # The empty name stands for an item without that kind of file.
    file_names = {"", *(path.name for path in study.media_directory.glob("*"))}
    if missing_ids := [row.id for row in rows if not {row.sound, row.picture} <= file_names]:
        text = (
            f"{format_count(len(missing_ids), 'item')}, such as {missing_ids[0]}, have no file in "
            f"{study.media_directory}. Restore the files, or withdraw the items."
        )
        yield Check(False, text, blocking=True)
        return
    sample = rows[:: math.ceil(len(rows) / MEDIA_SAMPLE_SIZE)]
    if error_messages := media_checks.find_media_errors(study, sample):
        text = f"{error_messages[0]} Restore the file, or withdraw the item."
        yield Check(False, text, blocking=True)
    else:
        items_text = format_count(len(rows), "item")
        sample_text = "all" if len(sample) == len(rows) else f"the {len(sample)} that were tested"
        yield Check(True, f"The media files of {items_text} exist, and {sample_text} play.")


def _check_public_url(settings: Settings) -> Check:
    url = settings.server.public_url
    if not url:
        return Check(False, "Links work only on this computer until server.public_url is set.")
    if url.startswith("http://"):
        return Check(False, f"{url} is not HTTPS, so workers' tokens are sent unencrypted.")
    return Check(True, f"Workers will connect to {url}.")


def _check_consent_details(settings: Settings) -> Check:
    required_keys = ("researcher", "contact")
    if missing_keys := [key for key in required_keys if not getattr(settings.study, key)]:
        keys_text = " and ".join(f"study.{key}" for key in missing_keys)
        text = f"The consent page cannot say who is responsible for the study. Set {keys_text}."
        return Check(False, text)
    return Check(True, f"The consent page names {settings.study.researcher}.")
