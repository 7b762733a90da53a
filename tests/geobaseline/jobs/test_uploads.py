import pytest

from geobaseline.core.errors import InputError
from geobaseline.jobs import Job, uploads
from geobaseline.jobs.tasks import add_predictions, import_upload
from tests.support.imports import read_item_columns, write_photo
from tests.support.studies import add_clips


@pytest.fixture
def upload_and_import(study, tmp_path):
    """A function that uploads and imports files. An integer content is a photo at that latitude."""

    def run_import(files):
        batch_id, job = uploads.create_batch(study), Job("import", {}, 0)
        for name, content in files.items():
            is_photo = isinstance(content, int)
            chunk = (
                write_photo(tmp_path / "p.jpg", content).read_bytes()
                if is_photo
                else content.encode()
            )
            uploads.write_chunk(study, batch_id, name, 0, chunk)
        import_upload(study, job, batch_id)
        assert not list(study.folder.glob(".console/uploads/*"))
        return job.problems

    return run_import


def test_write_chunk_accepts_repeats_and_rejects_gaps(study):
    batch_id = uploads.create_batch(study)
    for offset, chunk in [(0, b"ab"), (2, b"cd"), (0, b"ab"), (4, b"e")]:
        uploads.write_chunk(study, batch_id, "a/b.csv", offset, chunk)

    with pytest.raises(InputError, match="missing data before offset 6"):
        uploads.write_chunk(study, batch_id, "a/b.csv", 6, b"g")
    with uploads.consume_batch(study, batch_id) as upload:
        assert [file.read_bytes() for file in upload.files] == [b"abcde"]


@pytest.mark.parametrize("name", ["", "../x", "a/../../x", "{study}/x", "..\\x", "a\0b", "x" * 300])
def test_write_chunk_rejects_path_traversal(study, name):
    with pytest.raises(InputError):
        uploads.write_chunk(
            study, uploads.create_batch(study), name.format(study=study.folder), 0, b""
        )
    with pytest.raises(InputError, match="not found"):
        uploads.write_chunk(study, "../..", "study.toml", 0, b"")


def test_import_matches_files_uploaded_without_directories(study, upload_and_import):
    table = "id,lat,lon,file\na,1,1,C:\\Users\\me\\A.JPG\nb,2,2,clips/b.jpg\n"

    assert upload_and_import({"items.csv": table, "a.jpg": 10, "b.jpg": 20, "loose.jpg": 30}) == []
    assert read_item_columns(study, "id", "lat") == [("a", 1), ("b", 2), ("loose", 30)]


def test_import_distinguishes_files_with_same_name(study, upload_and_import):
    table = "id,lat,lon,file\na,1,1,x/p.jpg\nb,2,2,y/p.jpg\n"

    (problem,) = upload_and_import({"items.csv": table, "set/y/p.jpg": 20})

    assert problem.startswith("items.csv, row 2: p.jpg")
    assert read_item_columns(study, "id") == ["b"]


def test_import_leaves_ambiguous_file_unmatched(study, upload_and_import):
    problems = upload_and_import(
        {"items.csv": "id,lat,lon,file\na,1,1,x/p.jpg\nb,2,2,y/p.jpg\n", "p.jpg": 20}
    )

    assert len(problems) == 2
    assert read_item_columns(study, "id", "lat") == [("p", 20)]


def test_import_ignores_server_paths_in_table(study, upload_and_import, tmp_path):
    private_photo = write_photo(tmp_path / "private.jpg", 10)

    problems = upload_and_import(
        {"items.csv": f"id,lat,lon,file\na,1,1,{private_photo}\n", "notes.doc": ""}
    )

    assert [problem.split(":")[0] for problem in problems] == ["items.csv, row 2", "notes.doc"]
    assert read_item_columns(study, "id") == []


def test_import_messages_omit_upload_directory(study, upload_and_import):
    files = {
        "empty.csv": "",
        "corrupt.parquet": "x",
        "corrupt.mp4": "x",
        "corrupt.jpg": "x",
        "items.csv": "id,lat,lon,file\na,1,1,missing.jpg\nb,x,1,\nc,1,1,corrupt.jpg\n",
    }

    problems = upload_and_import(files)

    assert len(problems) == 6
    assert [problem for problem in problems if ".console" in problem] == []


@pytest.mark.parametrize(
    "table",
    [
        b"",
        b"id,lat,lon\nmain-0,x,2\n",
        b"id,lat,lon\nmain-0,1,2\n",
        b"id,lat,lon,condition\nunknown,48,2,av\n",
    ],
)
def test_add_predictions_error_omits_upload_directory(study, clip, table):
    add_clips(study, clip, 1)
    batch_id = uploads.create_batch(study)
    uploads.write_chunk(study, batch_id, "run.csv", 0, table)

    with pytest.raises(InputError, match=r"^run\.csv"):
        add_predictions(study, Job("predictions", {}, 0), batch_id, "mine", None)
