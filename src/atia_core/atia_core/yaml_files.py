"""YAML files that people type, read into validated settings."""

from collections.abc import Hashable
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from unicodedata import normalize

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from yaml.scanner import ScannerError

from atia_core.errors import InputError
from atia_core.limits import MOST_YAML_BYTES, MOST_YAML_VALUES, read_whole

Model = TypeVar("Model", bound=BaseModel)


class _TextLoader(yaml.SafeLoader):
    """Leaves every scalar as the text that was typed, for the model to convert.

    YAML 1.1 would guess: 12:34:56:12:34:56 becomes a base-60 integer, `no` false and 007 seven.
    """

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        if _values_in(node, {}) > MOST_YAML_VALUES:
            raise yaml.MarkedYAMLError(
                problem=f"over the limit of {MOST_YAML_VALUES:,} values, with its aliases"
            )
        return super().construct_document(node)

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        return normalize("NFC", super().construct_scalar(node))  # As in tables, so that names match.

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"`{key.value}` is given twice; keep one", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _values_in(node: yaml.Node, counted: dict[yaml.Node, int]) -> int:
    """A few aliases of aliases stand for billions."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if node not in counted:
        members = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        counted[node] = 1 + sum(_values_in(member, counted) for member in members)
    return counted[node]


def load_yaml(path: Path, model: type[Model]) -> Model:
    """An empty file, or a section whose lines are all commented out, gives the defaults."""
    try:
        content = yaml.load(read_whole(path, MOST_YAML_BYTES), _TextLoader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces, and put a plain space after each colon"
        raise InputError(f"{path}{line}: {error.problem}{hint * isinstance(error, ScannerError)}") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply, or holds itself") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    return validated({} if content is None else content, model, str(path), folder=path.parent)


def validated(content: Any, model: type[Model], origin: str, folder: Path = Path()) -> Model:
    try:
        return _validate(content, model, {"folder": folder})
    except ValidationError as error:
        causes = (f"{origin}: {_explain(detail, model)}" for detail in error.errors())
        raise InputError("\n".join(causes)) from None


def _validate(content: Any, model: type[Model], context: dict[str, Path]) -> Model:
    try:
        return model.model_validate(content, context=context)
    except ValidationError as error:
        for detail in error.errors():
            if detail["input"] is None and detail["type"] in ("model_type", "dict_type"):
                section = content
                for key in detail["loc"][:-1]:
                    section = section[key]
                section[detail["loc"][-1]] = {}
        return model.model_validate(content, context=context)


def _explain(detail: ErrorDetails, model: type[BaseModel]) -> str:
    key = ".".join(map(str, detail["loc"]))
    subject = f"`{key}`" if key else "the file"
    match detail["type"]:
        case "missing":
            return f"{subject} is missing"
        case "extra_forbidden":
            typed = str(detail["loc"][-1])
            alike = get_close_matches(typed.lower(), _known_keys(model), n=1)
            if alike == [typed]:
                return f"{subject} does not belong there; check its section and its indentation"
            return f"{subject} is not a known key" + (f"; did you mean `{alike[0]}`?" if alike else "")
        case "model_type" | "dict_type":
            return f"{subject} must hold lines of `key: value`, with a space after the colon"
        case "union_tag_not_found":
            return f"{subject}: `kind` is missing"
        case "union_tag_invalid":
            return "{}: `kind` is {tag!r}, but should be one of {expected_tags}".format(
                subject, **detail["ctx"]
            )
        case "value_error":
            return f"{subject}: {detail['ctx']['error']}"
    return f"{subject} is {detail['input']!r}, but {detail['msg'].removeprefix('Input ')}"


def _known_keys(model: type[BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}
