"""Prints docs/settings.md. `make docs` runs it."""

from itertools import groupby

from atia.setting_options import declared_settings

INTRODUCTION = """\
# Settings

<!-- `make docs` writes this page from the settings' declarations. -->

Every setting can be given in a YAML file, with `--config FILE`, or as an option of `atia label`, which
takes precedence. `atia inspect` and `atia convert` take those of `recording` and the top level.
An unknown key or a value out of range is an error.

```yaml
fusion:
  lag: 3
  use_radio: false
```

The same as options: `--lag 3 --no-use-radio`. Give an option again for each item of a list or a mapping:
`--class-names 0=person --class-names 2=car`.
"""


def settings_page() -> str:
    lines = [INTRODUCTION]
    for section, settings in groupby(declared_settings(), lambda setting: setting.section):
        lines.append(f"## `{section}`\n" if section else "## Top level\n")
        lines += ["| Setting | Default | Values | Meaning |", "|---|---|---|---|"]
        lines += [f"| `{each.name}` | {each.default} | {each.limits} | {each.meaning} |" for each in settings]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(settings_page(), end="")
