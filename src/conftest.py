"""What holds for every package's tests."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _keep_away_from_the_users_key_and_exports(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        # Hugging Face's cache stays where it is, so that its models are downloaded once.
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        patch.setenv("HF_HOME", os.environ.get("HF_HOME") or str(caches / "huggingface"))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield
