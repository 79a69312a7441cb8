import subprocess
import sys
from pathlib import Path

from atia.config import load_config
from atia.setting_options import declared_settings, override
from atia.settings_page import settings_page


def test_reference_page_is_current():
    page = Path(__file__).parents[3] / "docs" / "settings.md"
    assert page.read_text(encoding="utf-8") == settings_page(), "run `make docs`"


def test_every_setting_is_explained_and_has_an_option_of_its_own():
    settings = list(declared_settings())
    assert all(setting.meaning for setting in settings)
    assert len({setting.flag for setting in settings}) == len(settings)


def test_options_override_the_file_and_leave_the_rest_of_it(tmp_path):
    (tmp_path / "atia.yaml").write_text(
        "fusion:\n  lag: 5\n  use_radio: no\nlabeler:\nkey_file: keys/fleet\n"
    )
    typed = {"lag": "0", "use_radio": None, "class_names": ["2=car"], "range_topics": ["/a", "/b"]}
    config = override(load_config(tmp_path / "atia.yaml"), typed)
    assert (config.fusion.lag, config.fusion.use_radio) == (0, False)
    assert (config.recording.class_names, config.recording.range_topics) == ({2: "car"}, ("/a", "/b"))
    assert config.key_file == tmp_path / "keys/fleet"


def test_help_loads_no_heavy_library():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "atia", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "Label recordings into a dataset." in shown.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "cv2", "scipy", "pydantic", "torch"}
