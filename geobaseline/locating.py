"""Predicts the locations of a table's items with one system, without a study."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from geobaseline.analysis.runs import (
    PREDICTION_COLUMNS,
    build_training_set,
    get_allowed_conditions,
    run_system,
)
from geobaseline.core.errors import InputError
from geobaseline.core.formatting import format_count, format_list
from geobaseline.core.messages import Problem
from geobaseline.core.progress import (
    NotifyCallback,
    ProgressCallback,
    ignore_notification,
    ignore_progress,
)
from geobaseline.corpus.conditions import CONDITIONS, ConditionName
from geobaseline.corpus.items import TEXT_FIELDS, TextField
from geobaseline.corpus.media.errors import MediaError
from geobaseline.corpus.tables import (
    Table,
    TableSource,
    get_source_name,
    get_writer,
    read_items,
    write_table,
)
from geobaseline.machine.protocol import System
from geobaseline.machine.registry import create_system
from geobaseline.machine.workspace import Workspace


def locate(
    queries: TableSource,
    system: str,
    training: TableSource | None = None,
    *,
    output: Path | str | None = None,
    condition: ConditionName | None = None,
    text: Collection[TextField] = TEXT_FIELDS,
    options: Mapping[str, object] | None = None,
    use_uploader: bool = False,
    cluster: str = "",
    progress: ProgressCallback = ignore_progress,
    notify: NotifyCallback = ignore_notification,
) -> pd.DataFrame:
    """Train one system, and predict the coordinates of each query.

    Training excludes the queries, copies of their media and, unless `use_uploader`, everything by
    their uploaders.

    Args:
        queries: The items to locate, as a path or a data frame. They need no coordinates.
        system: The system's name, such as `text`, `fusion` or `visual-nn`.
        training: The training items with their coordinates, as a path or a data frame.
        output: A file to write the result to, in the format that its suffix names.
        condition: The condition that limits the system's inputs. The default is the first that
            allows every modality that the system uses.
        text: The text fields that the system may read.
        options: The system's options, by name.
        use_uploader: Whether the system may use an uploader's home and other uploads, which no
            worker could know.
        cluster: The address of a Dask scheduler, or "" to run on this computer.
        progress: Called with a task's name, its completed count and its total.
        notify: Called with each note on the tables and the training.

    Returns:
        One row per query, with the columns `id`, `lat`, `lon`, `condition`, `system`, `radius_km`,
        `evidence` and `match`. The coordinates are NaN where the system made no prediction.

    Raises:
        InputError: A table, media file or argument is invalid, or the system cannot be trained.
    """
    if output:
        _check_output(Path(output), [queries, training])  # Fail before the system runs.
    locator = create_system(system, options)
    condition = _resolve_condition(system, locator, condition)
    uses_media = bool(locator.uses & CONDITIONS[condition].inputs - {"text"})
    # Precomputed features are looked up by file name, so the files themselves may be absent.
    probe_files = uses_media and "features" not in (options or {})

    def read_item_table(source: TableSource, positions: bool) -> pd.DataFrame:
        table = read_items(source, positions=positions)
        items = table.require_valid_rows(get_source_name(source), notify)
        if probe_files:
            return _probe_media_columns(items, progress)
        return items.assign(sound=items["file"], picture=items["file"])

    query_items = read_item_table(queries, positions=False)
    training_items = (
        _create_empty_items() if training is None else read_item_table(training, positions=True)
    )
    training_set = build_training_set(
        _remove_query_copies(training_items, query_items), query_items, use_uploader=use_uploader
    )
    if excluded_count := len(training_items) - len(training_set):
        notify(
            f"Excluded {format_count(excluded_count, 'training item')}: the queries, copies of "
            "their media, or items by their uploaders."
        )
    predictions, metadata = run_system(
        system,
        locator,
        query_items,
        training_set,
        Workspace(progress=progress, scheduler_address=cluster),
        {condition: query_items["id"]},
        text=text,
        use_uploader=use_uploader,
    )
    fit_metadata = metadata.fit_metadata
    notify("; ".join(f"{key.replace('_', ' ')}: {value}" for key, value in fit_metadata.items()))
    rows = query_items[["id"]].merge(predictions, how="left")
    rows = rows.assign(condition=condition, system=system)
    rows = rows[PREDICTION_COLUMNS].fillna({"evidence": "", "match": ""})
    if output:
        write_table(rows, output)
    return rows


def _check_output(output: Path, sources: Collection[TableSource | None]) -> None:
    """Raise `InputError` if `output` has an unknown format, or is one of the input `sources`."""
    get_writer(output)
    input_paths = [Path(source).resolve() for source in sources if isinstance(source, Path | str)]
    if output.resolve() in input_paths:
        raise InputError(
            t"The predictions would overwrite the input table {output}. Choose another output path."
        )


def _resolve_condition(name: str, system: System, condition: ConditionName | None) -> ConditionName:
    """Return `condition`, or by default the first that allows all the inputs that `system` uses."""
    allowed_conditions = get_allowed_conditions(system)
    if condition is None:
        return next(
            candidate
            for candidate in allowed_conditions
            if system.uses <= CONDITIONS[candidate].inputs
        )
    if condition not in allowed_conditions:
        raise InputError(
            f"System {name!r} needs {format_list(sorted(system.needs))}, "
            f"which the condition {condition} withholds."
        )
    return condition


def _probe_media_columns(items: pd.DataFrame, progress: ProgressCallback) -> pd.DataFrame:
    """Add `sound` and `picture` to `items`: each is the item's `file`, if it has such a stream."""
    # Imported here, so that text systems do not load the media decoders.
    from geobaseline.corpus.media.probe import probe

    files = items["file"]
    unique_paths = files[files != ""].unique()
    audio_paths, visual_paths, problems = set(), set(), []
    for completed_count, path in enumerate(unique_paths, start=1):
        try:
            media_info = probe(path)
        except MediaError as error:
            problems.append(Problem(error.path, error.cause))
        else:
            if media_info.has_audio:
                audio_paths.add(path)
            if media_info.has_visual:
                visual_paths.add(path)
        progress("Probing the media files", completed_count, len(unique_paths))
    Table(items, problems).strict()
    return items.assign(
        sound=files.where(files.isin(audio_paths), ""),
        picture=files.where(files.isin(visual_paths), ""),
    )


def _remove_query_copies(training: pd.DataFrame, queries: pd.DataFrame) -> pd.DataFrame:
    """Remove the `training` items whose file has the same bytes as that of one of the `queries`.

    Such an item would reveal the query's ground truth.
    """
    query_files_by_size = defaultdict(list)
    for file in filter(os.path.isfile, queries["file"].unique()):
        query_files_by_size[Path(file).stat().st_size].append(file)
    if not query_files_by_size or training.empty:
        return training

    def is_query_copy(file: str) -> bool:
        query_files = query_files_by_size[Path(file).stat().st_size]
        return any(filecmp.cmp(file, query_file, shallow=False) for query_file in query_files)

    training_files = filter(os.path.isfile, training["file"].unique())
    return training[~training["file"].isin([*filter(is_query_copy, training_files)])]


def _create_empty_items() -> pd.DataFrame:
    dtypes = {"id": "str", "lat": "float", "lon": "float"}
    return pd.DataFrame(columns=list(dtypes)).astype(dtypes)
