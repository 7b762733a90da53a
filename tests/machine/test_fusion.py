"""Tests of `fusion`, with fake components that read their predictions from the queries."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.core.errors import InputError
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.media.generate import generate_clip
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.machine import fusion, pretrained, registry
from geobaseline.machine.atlas import load_atlas
from geobaseline.machine.posterior import (
    DistributionPrediction,
    SpatialPrior,
    estimate_error_distribution,
)
from geobaseline.machine.protocol import CannotTrain, Prediction
from geobaseline.machine.registry import create_system
from geobaseline.machine.visual import ocr
from geobaseline.machine.workspace import Workspace
from tests.support.training import make_training_frame

TOWNS = {
    "oslo": (59.91, 10.75),
    "lima": (-12.05, -77.04),
    "perth": (-31.95, 115.86),
    "cairo": (30.04, 31.24),
    "denver": (39.74, -104.99),
    "osaka": (34.69, 135.50),
    "suva": (-18.14, 178.44),
}


@dataclass
class FakeTextSystem:
    """Predicts Oslo with a radius of 20 km for the field value "oslo 20"."""

    cannot_train: bool = False

    field = "title"
    needs = uses = frozenset({"text"})

    def fit(self, training, workspace):
        if self.cannot_train:
            raise CannotTrain("The option cannot_train is set.")
        self.training_values = set(training[self.field])
        return {"pretrained": type(self).__name__}

    def predict(self, queries, workspace):
        token_lists = [getattr(query, self.field).split() for query in queries]
        return [
            Prediction(*TOWNS[tokens[0]], float(tokens[1]), tokens[0]) if tokens else None
            for tokens in token_lists
        ]


class FakeAudioSystem(FakeTextSystem):
    field = "sound"
    needs = uses = frozenset({"sound"})


class FakeVisualSystem(FakeTextSystem):
    field = "picture"
    needs = uses = frozenset({"picture"})


class OverfittingSystem(FakeVisualSystem):
    """Predicts correctly only for items that it was trained on."""

    def predict(self, queries, workspace):
        substituted_queries = [
            query if query.picture in self.training_values else ItemView(picture="suva 5")
            for query in queries
        ]
        return super().predict(substituted_queries, workspace)


FAKE_SYSTEMS = {
    "title": FakeTextSystem,
    "audio": FakeAudioSystem,
    "image": FakeVisualSystem,
    "overfitting": OverfittingSystem,
}


@pytest.fixture
def fit_fusion(monkeypatch, tmp_path):
    """A function that fits `fusion` on fake components, and returns a function of one query."""
    workspace = Workspace(tmp_path)
    for name in FAKE_SYSTEMS:
        monkeypatch.setitem(registry.BUILT_IN_SYSTEMS, name, name)
    resolve = registry.resolve_name
    monkeypatch.setattr(
        registry, "resolve_name", lambda name: FAKE_SYSTEMS.get(name) or resolve(name)
    )

    def fit_with_options(rows=(), **options):
        system = create_system("fusion", {"cues": "title, audio, image, prior"} | options)
        fit_with_options.metadata = system.fit(make_training_frame(rows), workspace)
        return lambda **inputs: system.predict([ItemView(**inputs)], workspace)[0]

    return fit_with_options


def find_town(prediction):
    """Return the name in `TOWNS` within 30 km of `prediction`, or None."""
    for name, coordinates in TOWNS.items():
        if compute_distance_km(prediction.lat, prediction.lon, *coordinates) < 30:
            return name
    return None


def generate_rows(row_count, **fields):
    """Yield `row_count` rows. Each of `fields` maps (town, wrong town, index) to a value."""
    names = list(TOWNS)
    for index in range(row_count):
        town, wrong_town = names[index % 7], names[(index + 1 + index % 5) % 7]
        lat, lon = TOWNS[town]
        values = {
            name: f"{format_value(town, wrong_town, index)} {index}"
            for name, format_value in fields.items()
        }
        yield {"lat": lat, "lon": lon, "user": f"u{index}", **values}


def make_correct_field(radius_km):
    """Return a field for `generate_rows` that predicts the true town with `radius_km`."""
    return lambda town, wrong_town, index: f"{town} {radius_km}"


def make_wrong_field(radius_km):
    """Return a field for `generate_rows` that predicts a wrong town with `radius_km`."""
    return lambda town, wrong_town, index: f"{wrong_town} {radius_km}"


def test_fusion_returns_single_prediction_unchanged(fit_fusion):
    assert fit_fusion()(sound="lima 700") == Prediction(*TOWNS["lima"], 700, "audio: lima")


def test_fusion_prefers_smaller_radius_without_training(fit_fusion):
    predict_location = fit_fusion()
    assert find_town(predict_location(title="oslo 10", sound="lima 3000")) == "oslo"
    assert find_town(predict_location(title="oslo 3000", sound="lima 10")) == "lima"


def test_fusion_prefers_two_agreeing_components_and_cites_them(fit_fusion):
    prediction = fit_fusion()(title="oslo 20", sound="lima 80", picture="lima 80")
    assert find_town(prediction) == "lima"
    assert prediction.evidence == "audio: lima | image: lima | Elsewhere: title"
    assert prediction.radius_km >= 20


def test_fusion_downweights_overconfident_component(fit_fusion):
    training = generate_rows(40, sound=make_wrong_field(5), picture=make_correct_field(500))
    assert find_town(fit_fusion(training)(sound="oslo 5", picture="lima 500")) == "lima"


def test_calibration_depends_on_predicted_radius(fit_fusion):
    predict_location = fit_fusion(
        generate_rows(
            90,
            title=lambda town, wrong, index: f"{town} 10" if index % 2 else f"{wrong} 150",
            picture=lambda town, wrong, index: f"{town if index % 3 else wrong} 1000",
        )
    )
    assert find_town(predict_location(title="oslo 10", picture="lima 1000")) == "oslo"
    assert find_town(predict_location(title="oslo 150", picture="lima 1000")) == "lima"


def test_calibration_uses_holdout_items(fit_fusion):
    training = generate_rows(40, picture=make_correct_field(5), sound=make_correct_field(900))
    predict_location = fit_fusion(training, cues="overfitting,audio")
    assert find_town(predict_location(picture="oslo 5", sound="lima 900")) == "lima"


def test_trials_option_limits_calibration_queries(fit_fusion, monkeypatch):
    recorded_queries = []

    def record_and_predict(system, queries, workspace):
        recorded_queries.extend(queries)
        return FakeTextSystem.predict(system, queries, workspace)

    monkeypatch.setattr(FakeVisualSystem, "predict", record_and_predict)
    predict_location = fit_fusion(generate_rows(200, picture=make_correct_field(5)), trials=12)
    predict_location(picture="oslo 5", sound="lima 9")
    assert len(recorded_queries) == 1 + 12


def test_fusion_prefers_text_over_similarity_only_when_confident(fit_fusion, monkeypatch):
    monkeypatch.setattr(fusion, "TEXT_BASED_COMPONENTS", ("title",))
    predict_location = fit_fusion(
        generate_rows(40, sound=make_correct_field(5), picture=make_correct_field(5))
    )
    assert find_town(predict_location(title="oslo 2", sound="lima 5", picture="lima 5")) == "oslo"
    assert find_town(predict_location(title="oslo 200", sound="lima 5", picture="lima 5")) == "lima"


def test_fusion_uses_redundant_component_only_if_more_accurate(fit_fusion, monkeypatch):
    monkeypatch.setattr(fusion, "REDUNDANT_COMPONENTS", ("audio", "image"))
    correct, wrong = make_correct_field(5), make_wrong_field(5)
    query = {"sound": "oslo 5", "picture": "lima 5"}
    prediction = fit_fusion(generate_rows(20, sound=wrong, picture=correct))(**query)
    assert prediction.evidence == "image: lima"
    prediction = fit_fusion(generate_rows(20, sound=correct, picture=wrong))(**query)
    assert find_town(prediction) == "oslo"


def test_fusion_falls_back_to_prior(fit_fusion):
    assert find_town(fit_fusion([{"lat": 59.91, "lon": 10.75}])()) == "oslo"
    assert fit_fusion()() is None


def test_fusion_fits_components_lazily(fit_fusion):
    predict_location = fit_fusion()
    predict_location(title="oslo 5")
    assert fit_fusion.metadata["pretrained"] == "FakeTextSystem"
    predict_location(picture="oslo 5")
    assert fit_fusion.metadata["pretrained"] == "FakeTextSystem, FakeVisualSystem"


def test_fusion_forwards_options_and_reports_skipped_components(fit_fusion):
    predict_location = fit_fusion(cue_options='{"title": {"cannot_train": true}}')
    assert find_town(predict_location(title="oslo 1", sound="lima 900")) == "lima"
    assert "title" in fit_fusion.metadata["cues_left_out"]
    assert "cannot_train is set" in fit_fusion.metadata["cues_left_out"]


def test_fusion_raises_when_all_components_are_skipped(fit_fusion):
    with pytest.raises(CannotTrain, match="cannot_train is set"):
        fit_fusion(cues="image", cue_options={"image": {"cannot_train": True}})


@pytest.mark.parametrize(
    ("cues", "message"), [("txet", "mean 'text'"), ("fusion", "must not contain 'fusion'")]
)
def test_fusion_rejects_invalid_component(fit_fusion, cues, message):
    with pytest.raises(InputError, match=message):
        fit_fusion(cues=cues)


def test_fusion_rejects_options_for_unknown_component(fit_fusion):
    with pytest.raises(InputError, match="has unknown systems: vml"):
        fit_fusion(cue_options={"vml": {}})


def test_fusion_uses_base_components_without_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "find_spec", lambda module_name: None)
    monkeypatch.setattr(ocr, "version_info", (3, 14, 0))

    def write_clip(location_index, take):
        path = tmp_path / f"{location_index}-{take}.mp4"
        generate_clip(
            path, sign="", seed=10 * location_index + take, location_seed=location_index, seconds=1
        )
        return {"sound": str(path), "picture": str(path)}

    training = [
        {"lat": lat, "lon": lon} | write_clip(location_index, take)
        for location_index, (lat, lon) in enumerate([TOWNS["oslo"], TOWNS["lima"]])
        for take in range(3)
    ]
    system, workspace = create_system("fusion"), Workspace(tmp_path / "cache")
    fit_metadata = system.fit(make_training_frame(training), workspace)
    queries = [ItemView(**write_clip(1, 9)), ItemView(**write_clip(5, 9), tags=("cairo", "egypt"))]
    assert list(map(find_town, system.predict(queries, workspace))) == ["lima", "cairo"]
    assert set(fit_metadata["cues"].split(", ")) == {"text", "visual-nn", "gmm-ubm", "prior"}
    assert "ocr, speech, embedding (It needs the `models` extra" in fit_metadata["cues_left_out"]


@pytest.fixture(scope="module")
def spatial_prior():
    return SpatialPrior(load_atlas(lambda *progress: None), make_training_frame())


def test_combine_predictions_selects_distribution_mode_near_other_prediction(spatial_prior):
    probabilities = np.zeros(len(spatial_prior.atlas))
    mode_indices = spatial_prior.atlas.find_nearest(
        *np.transpose([TOWNS["denver"], TOWNS["osaka"]])
    )
    probabilities[mode_indices] = 0.55, 0.45
    bimodal = DistributionPrediction(*TOWNS["denver"], 2000, probabilities=probabilities)
    japan = Prediction(37.5, 138.5, 500)
    inputs = [estimate_error_distribution(bimodal), estimate_error_distribution(japan)]
    assert find_town(spatial_prior.combine_predictions(inputs)) == "osaka"


prediction_strategy = st.builds(
    Prediction, st.floats(-90, 90), st.floats(-180, 180), st.none() | st.floats(0, 20_000)
)


@given(st.lists(prediction_strategy, min_size=1, max_size=4))
def test_combine_predictions_returns_an_input_for_point_predictions(spatial_prior, predictions):
    fused = spatial_prior.combine_predictions(list(map(estimate_error_distribution, predictions)))
    assert (fused.lat, fused.lon) in [
        (prediction.lat, prediction.lon) for prediction in predictions
    ]
    assert 0 < fused.radius_km < 20_040
