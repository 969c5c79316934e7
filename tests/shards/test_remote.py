import shutil

import numpy as np
import pytest

from benchmarks.range_server import serving
from tests.processes import tivgan
from tests.runs import assert_identical, checkpoints
from tests.trainer.test_exact_resume import read_every_batch_from_disk
from tivgan import TivganError, open_clips
from tivgan.shards.reading import remote_store


@pytest.mark.parametrize("before", [None, read_every_batch_from_disk], ids=["kept", "streamed"])
def test_two_ranks_from_a_failing_url_equal_the_run_from_a_folder(before, shapes, train, tmp_path):
    tivgan(*train(tmp_path / "folder"), ranks=2).ok()
    with serving(shapes, failures=0.1) as url:
        tivgan(*train(tmp_path / "url", "--data", url), ranks=2, before=before).ok()
    assert_identical(tmp_path / "url", tmp_path / "folder")


def test_any_fsspec_url_serves(shapes):
    np.testing.assert_array_equal(open_clips(f"file://{shapes}/")[5].frames, open_clips(shapes)[5].frames)


def test_secrets_in_a_url_are_neither_shown_nor_stored(shapes, train, tmp_path):
    with serving(shapes, failures=0.1) as url:
        secret = url.replace("://", "://user:hunter2@") + "?signature=hunter2"
        output = tivgan(*train(tmp_path, "--data", secret)).ok().output
        output += tivgan("inspect", secret, "--verify").ok().output
    assert url in output
    assert "hunter2" not in output
    assert b"hunter2" not in checkpoints(tmp_path)[-1].read_bytes()


def test_retries_are_bounded(shapes, monkeypatch):
    monkeypatch.setattr(remote_store, "_PAUSES", (0, 0))
    with serving(shapes, failures=3) as url, pytest.raises(TivganError, match=r"index\.json: HTTP 503, after 3 tries"):
        open_clips(url)


def test_a_missing_shard_is_named(shapes, tmp_path):
    shutil.copytree(shapes, tmp_path / "data", ignore=shutil.ignore_patterns("*.tar"))
    with serving(tmp_path / "data") as url, pytest.raises(TivganError, match=r"shard-000000\.tar is missing"):
        open_clips(url)


def test_a_server_without_ranges_is_refused_before_any_shard_is_fetched(shapes):
    with serving(shapes, ranges=False) as url, pytest.raises(TivganError, match="ignores Range"):
        open_clips(url)


def test_a_server_that_would_compress_the_index_serves(shapes):
    with serving(shapes, compressing=True) as url:
        np.testing.assert_array_equal(open_clips(url)[5].frames, open_clips(shapes)[5].frames)


def test_s3_gets_a_connection_for_each_request_in_flight(monkeypatch):
    asked = {}
    monkeypatch.setattr("fsspec.url_to_fs", lambda url, **options: (asked.update(options), "bucket/data"))
    remote_store.RemoteStore("s3://bucket/data")
    assert asked == {"config_kwargs": {"max_pool_connections": 32}}


def test_an_unknown_protocol_is_refused():
    tivgan("inspect", "pipe://touch x").refused("Cannot open")
