import pytest

from atia.cli import main


@pytest.fixture
def atia(capsys, monkeypatch):
    """Runs the command in this process, and gives its exit status and all that it printed."""
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return ending.value.code, "".join(capsys.readouterr())

    return run
