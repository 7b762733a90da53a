import pytest

from geobaseline.corpus.conditions import CONDITIONS, Condition, get_item_conditions
from geobaseline.corpus.items import Item, ItemView, build_view


def create_condition(*inputs):
    return Condition("new", frozenset(inputs), success_km=5, label="New", report_label="New")


@pytest.mark.parametrize(
    ("has_audio", "has_visual", "expected"),
    [
        (True, True, ("audio", "av", "avt")),
        (True, False, ("audio", "avt")),
        (False, True, ("av", "avt")),
        (False, False, ("avt",)),
    ],
)
def test_item_conditions_omit_steps_that_add_no_input(has_audio, has_visual, expected):
    assert get_item_conditions(has_audio, has_visual) == expected


def test_view_follows_inputs_of_new_condition(monkeypatch):
    monkeypatch.setitem(CONDITIONS, "new", create_condition("text"))
    item = Item("a", tags="tram", sound="a.m4a", picture="a.mp4")

    assert build_view(item, "new", ["tags"]) == ItemView(tags=("tram",))


def test_condition_rejects_picture_without_sound():
    with pytest.raises(ValueError, match="contains its audio track"):
        create_condition("picture")
