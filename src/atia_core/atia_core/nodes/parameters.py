"""A node's settings as ROS parameters, under the names that they have in the configuration file."""

import sys
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, RootModel
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from atia_core.settings import Setting, without_secrets
from atia_core.yaml_files import Model, validated

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides")


def read_settings(node: Node, model: type[Model]) -> Model:
    """Check what the node was given by the file's rules, and declare every setting, read-only.

    The node must have declared its overrides automatically: that is how a misspelt one comes to light.
    """
    given: dict[str, Any] = {}
    for name, parameter in node.get_parameters_by_prefix("").items():
        *sections, key = path = name.split(".")
        if path[0] in _ROS_OWN:
            continue
        node.undeclare_parameter(name)
        section = given
        for step in sections:
            if not isinstance(section.get(step), dict):
                section[step] = {}
            section = section[step]
        if parameter.value not in (None, ""):
            section.setdefault(key, parameter.value)
    settings = validated(given, model, "parameters")
    for name, setting, value in _leaves(settings):
        node.declare_parameter(name, value, _describe(setting, value), ignore_override=True)
    return settings


def _leaves(settings: BaseModel, prefix: str = "") -> Iterator[tuple[str, Setting, Any]]:
    for name, plain in settings.model_dump(mode="json").items():
        setting, value = Setting(None, name, type(settings).model_fields[name]), getattr(settings, name)
        members = {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {}
        for path, item in (members or {name: value}).items():
            item = item.model_dump() if isinstance(item, RootModel) else item
            if isinstance(item, BaseModel):
                yield from _leaves(item, f"{prefix}{path}.")
            else:
                shown = item if members else None if plain in ({}, []) else plain
                yield prefix + path, setting, without_secrets(shown) if isinstance(shown, str) else shown


def _describe(setting: Setting, value: Any) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=setting.meaning,
        additional_constraints=setting.limits,
        read_only=True,
        dynamic_typing=value is None,
    )
    if bounds := setting.bounds:
        least, most = bounds.get("ge", bounds.get("gt", -sys.maxsize)), bounds.get("le", sys.maxsize)
        if setting.kind is int:
            descriptor.integer_range = [IntegerRange(from_value=int(least), to_value=int(most))]
        else:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(least), to_value=float(most))
            ]
    return descriptor
