"""Tests of loading, validating and rendering workers' texts."""

import pytest

from geobaseline.core.errors import InputError
from geobaseline.task.placeholders import get_placeholder_values
from geobaseline.task.texts import (
    PLACEHOLDER_PATTERN,
    get_default_texts,
    is_markdown,
    read_texts,
    render_text,
    write_texts,
)


def render_study_text(study, key):
    return render_text(read_texts(study), key, get_placeholder_values(study.settings))


def test_write_texts_copies_defaults_and_does_not_overwrite(study):
    write_texts(study)
    assert read_texts(study) == get_default_texts()
    with pytest.raises(InputError, match="already exists"):
        write_texts(study)


def test_render_text_fills_every_markdown_placeholder(study):
    for key in filter(is_markdown, get_default_texts()):
        assert not PLACEHOLDER_PATTERN.search(render_study_text(study, key)), key


def test_render_text_omits_paragraphs_with_empty_placeholders(study_factory):
    default_text = render_study_text(study_factory(map={"tiles": ""}), "consent.text")
    full_text = render_study_text(
        study_factory(study={"ethics": "Board 7"}, pay={"bonus": "0.05"}), "consent.text"
    )
    for fragment in ("Board 7", "bonus of USD 0.05", "tile.openstreetmap.org"):
        assert fragment in full_text
    for fragment in ("Ethical approval", "bonus", "Map images"):
        assert fragment not in default_text


def test_render_text_renders_markdown_and_escapes_html(study_factory):
    study = study_factory(study={"researcher": "<i>A</i> *B*"})
    text = (
        "**Hi** <script>x</script> {researcher} [a](https://a.test) [b](javascript:b) ![c](c.png)"
    )
    # As Notepad saves it.
    (study.folder / "texts.toml").write_bytes(f'[consent]\r\ntext = "{text}"'.encode("utf-8-sig"))
    assert render_study_text(study, "consent.text") == (
        "<p><strong>Hi</strong> &lt;script&gt;x&lt;/script&gt; &lt;i&gt;A&lt;/i&gt; *B* "
        '<a href="https://a.test" target="_blank" rel="noreferrer">a</a> [b](javascript:b) '
        '<img src="/pictures/c.png" alt="c" /></p>\n'
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'[task]\nsubmitt = "x"', "no text 'task.submitt'. Did you mean 'task.submit'"),
        (b'submit = "x"', "Did you mean 'task.submit'"),
        (b"[task]\nsubmit = 5", "task.submit must be a non-empty quoted string, got 5"),
        (b'[task]\nclip = "{numbr}"', "task.clip has the unknown placeholder {numbr}.* number"),
        ("[task]\nsubmit = “x”".encode(), "line 2.*straight quotes"),
        ('[task]\nsubmit = "é"'.encode("latin-1"), "not UTF-8"),
        pytest.param(b"#" * 600_000, "larger than", id="huge"),
    ],
)
def test_read_texts_rejects_invalid_file(study, content, message):
    (study.folder / "texts.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"texts.toml.*{message}"):
        read_texts(study)
