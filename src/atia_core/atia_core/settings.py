"""The base of every package's settings, and of the files that users type."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A misspelt key is an error, and a field's docstring is its help text everywhere."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)
