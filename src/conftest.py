"""What holds for every package's tests."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _keep_away_from_the_users_key(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield
