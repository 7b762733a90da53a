"""Error handling in the pool of decoder processes."""

import errno
from pathlib import Path

import pytest

from geobaseline.corpus.media.decoder_pool import DecoderPool
from geobaseline.corpus.media.errors import MediaError
from tests.support.imports import raise_injected_failure


def run_pool(*names):
    with DecoderPool() as pool:
        batches = pool.map_files(raise_injected_failure, map(Path, names))
        return {file.name: result for batch in batches for file, result in batch.items()}


def test_map_files_continues_after_consecutive_crashes():
    results = run_pool("a-crash", "b-crash", "c", "d-crash", "e-malformed", "f")
    errors = {name: error for name, error in results.items() if isinstance(error, MediaError)}
    assert results.keys() - errors.keys() == {"c", "f"}
    assert all(error.path == Path(name) for name, error in errors.items())
    assert errors.pop("e-malformed").cause.startswith("cannot be read (ZeroDivisionError")
    assert [error.cause for error in errors.values()] == [
        "the decoder crashed or ran out of memory"
    ] * 3


def test_map_files_propagates_programming_errors():
    with pytest.raises(NameError, match="while processing a-bug"):
        run_pool("a-bug")


def test_map_files_propagates_os_errors():
    with pytest.raises(OSError) as raised:
        run_pool("a-full-disk")
    assert raised.value.errno == errno.ENOSPC
