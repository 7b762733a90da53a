"""Runs systems on items, with the same inputs that workers get under each condition."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from geobaseline.analysis.results import NO_INPUTS, SystemMetadata
from geobaseline.core.formatting import format_list
from geobaseline.corpus.conditions import CONDITIONS, ConditionName, Modality, get_item_conditions
from geobaseline.corpus.items import TEXT_FIELDS, Item, ItemView, TextField, build_view
from geobaseline.corpus.scrub import scrub_tags, scrub_text
from geobaseline.machine.protocol import CannotTrain, Prediction, System
from geobaseline.machine.workspace import Workspace

ITEM_FIELDS = [field.name for field in dataclasses.fields(Item)]
MEDIA_COLUMNS: tuple[Modality, ...] = ("sound", "picture")
PREDICTION_COLUMNS = ["id", "lat", "lon", "condition", "system", "radius_km", "evidence", "match"]


def build_training_set(
    training: pd.DataFrame, queries: pd.DataFrame, *, use_uploader: bool = False
) -> pd.DataFrame:
    """Return the `training` items that may be used for `queries`, with their text scrubbed.

    An item is excluded if it shares an id or a media file with a query or, unless `use_uploader`,
    an uploader.
    """
    training, queries = _add_missing_item_fields(training), _add_missing_item_fields(queries)
    exclusion_mask = training["id"].isin(queries["id"])
    for column in MEDIA_COLUMNS if use_uploader else (*MEDIA_COLUMNS, "user"):
        exclusion_mask |= training[column].isin(queries[column]) & (training[column] != "")
    training_set = training[~exclusion_mask].reset_index(drop=True)
    return training_set.assign(
        tags=training_set["tags"].map(lambda tags: ",".join(scrub_tags(tags))).astype("str"),
        title=training_set["title"].map(scrub_text).astype("str"),
        description=training_set["description"].map(scrub_text).astype("str"),
    )


def get_allowed_conditions(system: System) -> list[ConditionName]:
    """Return the conditions that allow every modality that `system` needs, in order."""
    return [name for name, condition in CONDITIONS.items() if system.needs <= condition.inputs]


def run_system(
    name: str,
    system: System,
    queries: pd.DataFrame,
    training: pd.DataFrame,
    workspace: Workspace,
    query_ids_by_condition: Mapping[ConditionName, Collection[str]],
    *,
    text: Collection[TextField] = TEXT_FIELDS,
    use_uploader: bool = False,
) -> tuple[pd.DataFrame, SystemMetadata]:
    """Fit a system, and predict the requested queries under each condition that it can run under.

    Args:
        name: The value of the predictions' `system` column.
        system: The unfitted system.
        queries: The query items.
        training: The result of `build_training_set`.
        workspace: The cache and progress callback for the system.
        query_ids_by_condition: The ids of the queries to predict under each condition.
        text: The text fields that the system may read.
        use_uploader: Whether the system also gets each query's `user` and `home`.

    Returns:
        The predictions, with `PREDICTION_COLUMNS`, and the run's metadata. A query without a
        prediction has no row.
    """
    fit_metadata = system.fit(training, workspace)
    items = [Item(*row) for row in _add_missing_item_fields(queries)[ITEM_FIELDS].to_numpy()]
    conditions = tuple(
        condition
        for condition in get_allowed_conditions(system)
        if condition in query_ids_by_condition
    )
    rows = []
    # Conditions that give the system the same inputs share their predictions.
    caches: dict[frozenset[Modality], dict[str, Prediction | None]] = {}
    for condition in conditions:
        inputs = system.uses & CONDITIONS[condition].inputs
        cache = caches.setdefault(inputs, {})
        query_ids = set(query_ids_by_condition[condition])
        condition_items = [item for item in items if item.id in query_ids]
        if new_items := [item for item in condition_items if item.id not in cache]:
            views = [
                _build_machine_view(item, condition, inputs, text, use_uploader)
                for item in new_items
            ]
            predictions = system.predict(views, workspace)
            cache.update(zip((item.id for item in new_items), predictions, strict=True))
        rows += [
            {"id": item.id, "condition": condition, "system": name} | dataclasses.asdict(prediction)
            for item in condition_items
            if (prediction := cache[item.id])
        ]
    metadata = SystemMetadata(
        name, _get_declared_inputs(system), dict(fit_metadata), conditions=conditions
    )
    return _build_prediction_frame(rows), metadata


def run_on_worker_steps(
    name: str,
    system: System,
    queries: pd.DataFrame,
    training: pd.DataFrame,
    workspace: Workspace,
    *,
    text: Collection[TextField],
) -> tuple[pd.DataFrame, SystemMetadata]:
    """Run `system` on every step that workers get for `queries`.

    The parameters and the result are those of `run_system`. If the system cannot run, there are no
    predictions and the metadata has a `skip_reason`.
    """
    query_ids_by_condition = list_steps(queries).groupby("condition")["id"].agg(list).to_dict()
    try:
        if missing_modalities := system.needs - _get_available_modalities(queries):
            raise CannotTrain(f"It needs items with {format_list(sorted(missing_modalities))}.")
        rows, metadata = run_system(
            name, system, queries, training, workspace, query_ids_by_condition, text=text
        )
    except CannotTrain as error:
        metadata = SystemMetadata(name, _get_declared_inputs(system), skip_reason=str(error))
        return _build_prediction_frame([]), metadata
    # Under a condition that it cannot serve, the system would be an unlabelled chance baseline.
    can_serve = getattr(system, "serves", lambda inputs: True)
    served_conditions = tuple(
        condition for condition in metadata.conditions if can_serve(CONDITIONS[condition].inputs)
    )
    metadata = dataclasses.replace(metadata, conditions=served_conditions)
    return rows[rows["condition"].isin(served_conditions)], metadata


def list_steps(items: pd.DataFrame) -> pd.DataFrame:
    """Return a row of `id, condition` for each step of each of `items`."""
    rows = _add_missing_item_fields(items)[["id", "sound", "picture"]].to_numpy()
    steps = [
        (item_id, condition)
        for item_id, audio_path, visual_path in rows
        for condition in get_item_conditions(bool(audio_path), bool(visual_path))
    ]
    return pd.DataFrame(steps, columns=["id", "condition"], dtype="str")


def _build_machine_view(
    item: Item,
    condition: ConditionName,
    inputs: frozenset[Modality],
    text: Collection[TextField],
    use_uploader: bool,
) -> ItemView:
    """Build the workers' view of `item` under `condition`, restricted to the system's `inputs`."""
    item_view = build_view(item, condition, text if "text" in inputs else ())
    return dataclasses.replace(
        item_view,
        sound=item_view.sound if "sound" in inputs else "",
        picture=item_view.picture if "picture" in inputs else "",
        user=item.user if use_uploader else "",
        home=item.home if use_uploader else "",
    )


def _get_declared_inputs(system: System) -> tuple[str, ...]:
    return tuple(sorted(system.uses)) or NO_INPUTS


def _get_available_modalities(items: pd.DataFrame) -> set[Modality]:
    media = (column for column in MEDIA_COLUMNS if column in items and (items[column] != "").any())
    return {"text", *media}


def _add_missing_item_fields(items: pd.DataFrame) -> pd.DataFrame:
    return items.assign(**{name: "" for name in ITEM_FIELDS if name not in items})


def _build_prediction_frame(rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    float_columns = {"lat", "lon", "radius_km"}
    dtypes = {name: "float" if name in float_columns else "str" for name in PREDICTION_COLUMNS}
    return pd.DataFrame(rows, columns=PREDICTION_COLUMNS).astype(dtypes)
