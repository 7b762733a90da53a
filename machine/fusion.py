"""The `fusion` system: combines other systems' predictions, weighted by their held-out errors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, ClassVar

import pandas as pd
from pydantic import BeforeValidator, Json, NonNegativeInt

from geobaseline.core.errors import InputError
from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine.atlas import load_atlas
from geobaseline.machine.calibration import ErrorCalibration, fit_calibration
from geobaseline.machine.posterior import CalibratedPrediction, SpatialPrior
from geobaseline.machine.protocol import CannotTrain, FitMetadata, Prediction, System
from geobaseline.machine.registry import create_system, list_systems
from geobaseline.machine.workspace import Workspace

DEFAULT_COMPONENTS = ("text", "vlm", "ocr", "speech", "embedding", "visual-nn", "gmm-ubm", "prior")
TEXT_BASED_COMPONENTS = ("text", "vlm", "ocr", "speech")
FALLBACK_COMPONENT = "prior"  # The other components' likelihoods already account for the prior.
# The first only adds noise to the second, unless it was more accurate in calibration.
REDUNDANT_COMPONENTS = ("visual-nn", "embedding")
# Calibration would send training images to a paid external service.
UNCALIBRATED_COMPONENTS = ("vlm",)
COMPONENT_OPTION_OVERRIDES: dict[str, dict[str, object]] = {"text": {"guess": False}}
AGREEMENT_RADIUS_KM = 100.0

type ComponentOptions = dict[str, dict[str, Any]]


def _split_names(names: object) -> object:
    """Split `names` at commas and whitespace if it is a string, else return it unchanged."""
    return names.replace(",", " ").split() if isinstance(names, str) else names


@dataclass
class Fusion:
    """Combines the predictions of the components that a condition allows."""

    cues: Annotated[tuple[str, ...], BeforeValidator(_split_names)] = DEFAULT_COMPONENTS
    """The names of the components. Those that raise `CannotTrain` are skipped."""

    cue_options: ComponentOptions | Json[ComponentOptions] = field(default_factory=dict)
    """The options of each component, by component name."""

    trials: NonNegativeInt = 150
    """The number of held-out images or audio tracks on which each component is calibrated."""

    needs: ClassVar[frozenset[Modality]] = frozenset()
    uses: ClassVar[frozenset[Modality]] = frozenset({"sound", "picture", "text"})

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Fit the text components on `training`, and defer the others to `predict`.

        The returned metadata is updated in place as more components are fitted or skipped.

        Raises:
            InputError: If `cues` or `cue_options` is invalid.
            CannotTrain: If no component can be fitted.
        """
        if "fusion" in self.cues:
            raise InputError("The `cues` option of 'fusion' must not contain 'fusion'.")
        if unknown_names := ", ".join(self.cue_options.keys() - list_systems().keys()):
            raise InputError(f"The `cue_options` of 'fusion' has unknown systems: {unknown_names}.")
        self._training = training
        self._unfitted_components = {name: self._create_component(name) for name in self.cues}
        self._fitted_components: dict[str, System] = {}
        self._calibrations = {name: ErrorCalibration() for name in UNCALIBRATED_COMPONENTS}
        self._skip_reasons: dict[str, str] = {}
        self._pretrained_names: list[str] = []
        self._fit_metadata: dict[str, int | str] = {"training_items": len(training)}

        # The other components are fitted on first use, so a text-only study loads no weights.
        self._fit_components({"text"}, workspace)
        if not self._fitted_components:
            self._fit_components(self.uses, workspace)
        if not self._fitted_components:
            reasons = _format_skip_reasons(self._skip_reasons)
            raise CannotTrain(f"None of the systems in `cues` can run: {reasons}.")
        self._spatial_prior = SpatialPrior(load_atlas(workspace.progress), training)
        return self._fit_metadata

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Run each component on the `queries` that have its modalities, and fuse the results."""
        query_modalities = list(map(_get_modalities, queries))
        self._fit_components(set().union(*query_modalities), workspace)
        component_predictions: list[dict[str, Prediction]] = [{} for _ in queries]
        for name, component in list(self._fitted_components.items()):
            query_indices = [
                index for index, inputs in enumerate(query_modalities) if component.needs <= inputs
            ]
            if not query_indices:
                continue
            try:
                predictions = component.predict([queries[i] for i in query_indices], workspace)
            except CannotTrain as error:
                self._skip_component(name, error)
                continue
            for query_index, prediction in zip(query_indices, predictions, strict=True):
                if prediction:
                    component_predictions[query_index][name] = prediction
        fused_predictions = []
        for completed_count, predictions_by_name in enumerate(component_predictions, 1):
            fused_predictions.append(self._fuse_predictions(predictions_by_name, workspace))
            workspace.progress("Combining cues", completed_count, len(queries))
        return fused_predictions

    def serves(self, inputs: Set[Modality]) -> bool:
        """Return whether a fitted component other than the prior can work from `inputs`."""
        return any(
            component.uses and component.needs <= inputs
            for component in self._fitted_components.values()
        )

    def _create_component(self, name: str) -> System:
        """Create the unfitted component `name` with its options."""
        options = self.cue_options.get(name, {}) | COMPONENT_OPTION_OVERRIDES.get(name, {})
        return create_system(name, options)

    def _fit_components(self, inputs: Set[Modality], workspace: Workspace) -> None:
        """Fit the unfitted components that need only modalities in `inputs`."""
        for name, component in list(self._unfitted_components.items()):
            if not component.needs <= inputs:
                continue
            self._fitted_components[name] = self._unfitted_components.pop(name)
            try:
                fit_metadata = component.fit(self._training, workspace)
            except CannotTrain as error:
                self._skip_component(name, error)
                continue
            self._fit_metadata["cues"] = ", ".join(self._fitted_components)
            if "pretrained" in fit_metadata:
                self._pretrained_names.append(str(fit_metadata["pretrained"]))
                self._fit_metadata["pretrained"] = ", ".join(self._pretrained_names)

    def _skip_component(self, name: str, error: CannotTrain) -> None:
        """Remove the component `name`, and record `error` as the reason in the fit metadata."""
        del self._fitted_components[name]
        self._skip_reasons[name] = str(error)
        self._fit_metadata.update(
            cues=", ".join(self._fitted_components),
            cues_left_out=_format_skip_reasons(self._skip_reasons),
        )

    def _get_calibration(self, name: str, workspace: Workspace) -> ErrorCalibration:
        """Return the calibration of the component `name`, fitting it on first use.

        A component that makes the only prediction for a query needs no calibration.
        """
        if name not in self._calibrations:
            create_component = partial(self._create_component, name)
            self._calibrations[name] = fit_calibration(
                create_component, self._training, workspace, self.trials
            )
        return self._calibrations[name]

    def _fuse_predictions(
        self, component_predictions: dict[str, Prediction], workspace: Workspace
    ) -> Prediction | None:
        """Combine one query's `component_predictions`, keyed by component name, into one."""
        if len(component_predictions) > 1:
            component_predictions.pop(FALLBACK_COMPONENT, None)
        if component_predictions.keys() >= set(REDUNDANT_COMPONENTS):
            first_error_km, second_error_km = (
                self._get_calibration(name, workspace).compute_mean_error_km()
                for name in REDUNDANT_COMPONENTS
            )
            if first_error_km >= second_error_km:
                del component_predictions[REDUNDANT_COMPONENTS[0]]
        if not component_predictions:
            return None
        if len(component_predictions) == 1:
            (fused,) = component_predictions.values()
            return _attach_evidence(fused, component_predictions)

        calibrated_predictions = [
            CalibratedPrediction(
                prediction,
                self._get_calibration(name, workspace).estimate_bin_probabilities(prediction),
                is_similarity_based=name not in TEXT_BASED_COMPONENTS,
            )
            for name, prediction in component_predictions.items()
        ]
        fused = self._spatial_prior.combine_predictions(calibrated_predictions)
        return _attach_evidence(fused, component_predictions)


def _format_skip_reasons(skip_reasons: Mapping[str, str]) -> str:
    """Format `skip_reasons` as "name, name (reason)", grouping equal reasons."""
    names_by_reason = defaultdict(list)
    for name, reason in skip_reasons.items():
        names_by_reason[reason].append(name)
    return ", ".join(f"{', '.join(names)} ({reason})" for reason, names in names_by_reason.items())


def _get_modalities(query: ItemView) -> set[Modality]:
    """Return the modalities that are present in `query`."""
    text = query.tags or query.title or query.description or query.user or query.home
    values: dict[Modality, object] = {"sound": query.sound, "picture": query.picture, "text": text}
    return {modality for modality, value in values.items() if value}


def _attach_evidence(fused: Prediction, predictions: Mapping[str, Prediction]) -> Prediction:
    """Return `fused` with the evidence of the component `predictions` that agree with it.

    The nearest component comes first. Components that disagree are only named.
    """
    distances_km = {
        name: float(compute_distance_km(prediction.lat, prediction.lon, fused.lat, fused.lon))
        for name, prediction in predictions.items()
    }
    agreeing = {
        name: predictions[name]
        for name in sorted(predictions, key=distances_km.__getitem__)
        if distances_km[name] <= AGREEMENT_RADIUS_KM
    }
    parts = [f"{name}: {agreeing[name].evidence}" for name in agreeing] or [fused.evidence]
    if disagreeing_names := [name for name in predictions if name not in agreeing]:
        parts.append(f"Elsewhere: {', '.join(disagreeing_names)}")
    match = next((prediction.match for prediction in agreeing.values() if prediction.match), "")
    return Prediction(fused.lat, fused.lon, fused.radius_km, " | ".join(parts), match)
