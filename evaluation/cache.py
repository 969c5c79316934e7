"""What has been measured of real clips is kept, since every model that is scored against them needs the same."""

import hashlib
import json
import logging
import os
import uuid
from collections.abc import Callable
from contextlib import suppress

from tivgan.base.errors import CheckpointError
from tivgan.evaluation.features.describer import Features
from tivgan.evaluation.options import cache_folder
from tivgan.evaluation.team import Team
from tivgan.formats.tensors import read_tensors, write_tensors

log = logging.getLogger(__name__)


def cached(key: object, team: Team, measure: Callable[[], Features]) -> Features:
    """`key` is JSON that holds all that the result depends on. Either every rank finds it, or every rank measures."""
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    path, features = cache_folder() / f"features-{digest[:32]}.safetensors", {}
    with suppress(OSError, CheckpointError):
        features = read_tensors(path)
    if not team.anyone(not features):
        return features
    features = measure()
    if os.environ.get("LOCAL_RANK", "0") == "0":  # Each node may have a cache of its own.
        own = path.with_suffix(f".{uuid.uuid4().hex}")  # Other evaluations may be writing the same features.
        try:
            write_tensors(own, features, {})
            own.replace(path)
        except OSError as error:
            log.warning("The real clips' features cannot be kept in %s (%s).", path.parent, error)
    return features
