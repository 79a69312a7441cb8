"""The policy as users type it, and as it changes while Atia runs."""

import math
import re
import secrets
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from unicodedata import category
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BeforeValidator, Field, field_validator, model_validator

from atia_core.errors import InputError
from atia_core.limits import MOST_YAML_BYTES, read_whole
from atia_core.privacy.policy import Names, Policy, Rule
from atia_core.privacy.schedule import DAY_MIN, Schedule, Span, days_of, span_of
from atia_core.pseudonyms import PSEUDONYM, Pseudonyms
from atia_core.registry import Name, Registry
from atia_core.settings import Settings, listed
from atia_core.yaml_files import load_yaml
from atia_core.zones import Zone

LOOK_EVERY_S = 0.5


def _each(parse: Callable[[str], Iterable[Any]]) -> BeforeValidator:
    return BeforeValidator(lambda typed: [it for item in listed(typed) for it in parse(str(item))])


class Limits(Settings):
    zone: Name | Zone | None = None
    """One of `zones`, or its corners."""
    hours: Annotated[tuple[Span, ...], _each(lambda typed: [span_of(typed)])] = ()
    days: Annotated[tuple[int, ...], _each(days_of)] = ()

    @field_validator("zone", mode="before")
    @classmethod
    def _corners(cls, zone: Any) -> Any:
        is_name = zone is None or (isinstance(zone, str) and not re.fullmatch(r"[-+\d\s.,;]+,.*", zone))
        return zone if is_name else Zone.model_validate(zone)


class _Listed(Settings):
    device: Name

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, entry: Any) -> Any:
        return {"device": entry} if isinstance(entry, str) else entry

    @field_validator("device")
    @classmethod
    def _is_one(cls, device: str) -> str:
        """Each slip would otherwise be a name that no radio ever reports."""
        if re.search(r"[,;]|(^|\s)-\s|^device\s*[:=]", device, re.IGNORECASE):
            raise ValueError("give one device in each entry, as `- device: NAME`")
        if not device.isprintable() or {category(device[0]), category(device[-1])} & {"Pi", "Pf"}:
            raise ValueError("it has curly quotes or an invisible character; type it again")
        is_like_one = re.fullmatch(r"\w{1,3}((:\w{0,3}){3,}|(-\w{0,3}){4,})", device)
        if is_like_one and not PSEUDONYM.fullmatch(Pseudonyms(b"").conceal(device)):
            raise ValueError("it is not a whole address, which is six or eight pairs of hexadecimal digits")
        return device


class OptOut(_Listed, Limits):
    pass


class OptIn(_Listed):
    to: Annotated[tuple[Literal["reid", "faces"], ...], _each(lambda typed: [typed.lower()])] = ()


_Entries = BeforeValidator(lambda typed: typed if isinstance(typed, list) else [typed] if typed else [])


class PolicyFile(Settings):
    """docs/privacy.md explains it."""

    opt_out: Annotated[tuple[OptOut, ...], _Entries] = ()
    closed: Annotated[tuple[Limits, ...], _Entries] = ()
    opt_in: Annotated[tuple[OptIn, ...], _Entries] = ()
    only_opted_in: bool = False
    keep_scenery: bool = False
    blur_heads: bool = False
    trust_silence: bool = False
    keep_days: float | None = Field(None, gt=0, le=36_500)
    time_zone: Name | None = None
    zones: dict[Name, Zone] = Field(default_factory=dict)

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, typed: str | None) -> str | None:
        known = next((it for it in available_timezones() if it.lower() == (typed or "").lower()), None)
        if typed and not known:
            raise ValueError(f"`{typed}` is not a time zone that this computer knows, such as Europe/Berlin")
        return known

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.model_fields_set:  # As it is for a moment while an editor saves it.
            raise ValueError("it is empty; if nobody has opted out, write `opt_out: []`")
        for limits in (*self.opt_out, *self.closed):
            if isinstance(limits.zone, str) and limits.zone not in self.zones:
                raise ValueError(f"zone `{limits.zone}` is not among `zones`; give its corners there")
            if (limits.hours or limits.days) and not self.time_zone:
                raise ValueError("`hours` and `days` need a `time_zone`, such as Europe/Berlin")
        if not all(limits.zone or limits.hours or limits.days for limits in self.closed):
            raise ValueError("each entry of `closed` needs a `zone`, `hours` or `days`")
        return self


def load_policy(path: Path | None, pseudonyms: Pseudonyms, registry: Registry) -> Policy:
    if path is None:
        return Policy(pseudonyms)
    try:
        file = load_yaml(path, PolicyFile)
    except InputError as error:  # It goes into logs and diagnostics, and may quote an address.
        raise InputError(pseudonyms.conceal(str(error))) from None
    time_zone = ZoneInfo(file.time_zone) if file.time_zone else None

    def names(entries: Iterable[_Listed]) -> Names:
        return frozenset(name for entry in entries for name in registry.names_of(entry.device))

    def rule(limits: Limits, devices: Names = frozenset()) -> Rule:
        zone, name = (
            (file.zones[limits.zone], limits.zone) if isinstance(limits.zone, str) else (limits.zone, "")
        )
        if not time_zone or not (limits.hours or limits.days):
            return Rule(devices, zone, name)
        schedule = Schedule(limits.hours or ((0, DAY_MIN),), frozenset(limits.days or range(7)), time_zone)
        return Rule(devices, zone, name, schedule)

    return Policy(
        pseudonyms,
        opt_out=tuple(rule(entry, names([entry])) for entry in file.opt_out),
        closed=tuple(map(rule, file.closed)),
        only=names(file.opt_in) if file.only_opted_in else None,
        reid=names(entry for entry in file.opt_in if "reid" in entry.to),
        faces=names(entry for entry in file.opt_in if "faces" in entry.to),
        keep_scenery=file.keep_scenery or not file.only_opted_in,
        blur_heads=file.blur_heads,
        trust_silence=file.trust_silence,
        keep_days=file.keep_days,
        time_zone=time_zone,
        digest=pseudonyms.sign(pseudonyms.conceal(file.model_dump_json(exclude={"keep_days"})))[:10],
    )


class PolicyWatch:
    """The file's content is compared, since a copy or a checkout can change that and keep its time."""

    def __init__(self, path: Path | None, pseudonyms: Pseudonyms, registry: Registry) -> None:
        self.policy = Policy(pseudonyms, occasion=secrets.token_hex())
        self._path, self._registry = path, registry
        self._content: bytes | str | None = None
        self._looked_s = -math.inf
        self.changed()

    def changed(self) -> bool:
        """Call this as often as you like."""
        if not self._path or 0 <= time.monotonic() - self._looked_s < LOOK_EVERY_S:
            return False  # A watch that was sent from another machine has looked by another clock.
        before, self._looked_s = self._content, time.monotonic()
        try:
            self._content = read_whole(self._path, MOST_YAML_BYTES)
        except (OSError, InputError) as error:
            self._content = str(error)
        if self._content == before:
            return False
        try:
            policy = load_policy(self._path, self.policy.pseudonyms, self._registry)
            self.policy = replace(policy, occasion=self.policy.occasion)
        except InputError as error:
            self.policy = replace(self.policy, fault=str(error), keep_days=None)
        return True
