"""Settings as users give them: in a YAML file, as `name=value`, or as ROS parameters."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from difflib import SequenceMatcher, get_close_matches
from math import isfinite
from os.path import isfile
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import yaml

from lingbot_map.errors import InputError
from lingbot_map.formats.atomic import atomic_write
from lingbot_map.settings import Settings, Spec

ALL_NODES, PARAMETERS = "/**", "ros__parameters"
NOT_SETTINGS = ("use_sim_time", "start_type_description_service", "qos_overrides")  # every ROS node has these
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
DEEPEST_KEY = 12  # also ends an alias that holds itself
ODD_SPACES = (0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000)
ZERO_WIDTHS = (0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF)
INVISIBLES = dict.fromkeys(ODD_SPACES, " ") | dict.fromkeys(ZERO_WIDTHS, "")


class Declaration(NamedTuple):
    default: Any
    kind: Any  # str, bool, int, float or a tuple of one of them
    spec: Spec


GROUPS = get_type_hints(Settings)
DECLARATIONS = {
    f"{name}.{each.name}": Declaration(each.default, get_type_hints(group)[each.name], each.metadata["spec"])
    for name, group in GROUPS.items()
    for each in fields(group)
}


def read_settings(
    path: Path | None = None, assignments: Iterable[str] | None = None, saved: Path | None = None
) -> Settings:
    """The defaults, changed by a file and then by each `name=value`. Without a file, a `saved` map brings its own."""
    values = _read_file(path) if path else _read_saved(saved / "settings.yaml") if saved else {}
    for assignment in assignments or ():
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"{assignment!r} has no value. Write it as name=value.")
        values[name] = text
    return settings_from(values)


def settings_from(values: Mapping[str, Any]) -> Settings:
    """The defaults, changed by these values, each under its full name."""
    settings = Settings()
    for name, value in values.items():
        checked = _checked(name, value)
        group, key = name.split(".")
        settings = replace(settings, **{group: replace(getattr(settings, group), **{key: checked})})
    _check_frames(settings)
    _check_heights(settings)
    return settings


def _check_frames(settings: Settings) -> None:
    frames = [name.removeprefix("/") for name in (settings.live.map_frame, settings.live.odom_frame)]
    if not all(frames) or len({*frames, settings.adapter.base_frame.removeprefix("/")}) < 3:
        raise InputError(
            "live.map_frame, live.odom_frame and adapter.base_frame must differ, and the first two cannot be empty. "
            "Give each frame a name of its own."
        )


def _check_heights(settings: Settings) -> None:
    if settings.occupancy.step_height_m >= settings.occupancy.robot_height_m:
        raise InputError("Obstacles lie between occupancy.step_height_m and robot_height_m. Make the step the lower.")


def values_of(settings: Settings) -> dict[str, Any]:
    """Every setting under its full name."""
    return {f"{group}.{key}": value for group, values in asdict(settings).items() for key, value in values.items()}


def write_settings(path: Path, settings: Settings) -> None:
    """Write a ROS parameter file. Empty lists are left out where they are the default: ROS cannot load them."""
    groups = {
        group: {
            key: value for key, value in values.items() if value != () or DECLARATIONS[f"{group}.{key}"].default != ()
        }
        for group, values in asdict(settings).items()
    }
    with atomic_write(path) as file:
        yaml.safe_dump({ALL_NODES: {PARAMETERS: groups}}, file, encoding="utf-8", allow_unicode=True, sort_keys=False)


def _read_saved(path: Path) -> dict[str, Any]:
    """A map has no say in who may look at it."""
    values = _read_file(path) if isfile(path) else {}  # noqa: PTH113, as Path.is_file may raise
    return {name: value for name, value in values.items() if name not in ("viewer.host", "viewer.port")}


def _read_file(path: Path) -> dict[str, Any]:
    try:
        document = yaml.compose(_plain_text(path.read_bytes()), yaml.SafeLoader)
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}. Check its path.") from error
    except (yaml.YAMLError, UnicodeError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it is not Unicode text")
        where = f"{path}, line {mark.line + 1}," if mark else path
        raise InputError(
            f"{where} is not YAML: {problem}. Write `name: value` lines in UTF-8, without tabs."
        ) from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a settings file. Check its path.") from None
    if document is None:
        return {}
    if not isinstance(document, yaml.MappingNode):
        raise InputError(f"{path} holds no settings. Write `name: value` lines, with a space after the colon.")
    values: dict[str, Any] = {}
    for keys, node in _leaves(document, ()):
        with _located(f"{path}, line {node.start_mark.line + 1}"):
            name = _setting_name(keys)
            if name is None or (name in GROUPS and _text_of(node) == ""):
                continue
            value = _checked(name, _text_of(node))
            if values.setdefault(name, value) != value:
                raise InputError(f"{name} is given twice. Keep one.")
    return values


def _plain_text(data: bytes) -> str:
    """Text copied from a web page has spaces that YAML takes for letters, and marks that nobody can see."""
    text = data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8")
    return text.translate(INVISIBLES)


@contextmanager
def _located(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _leaves(node: yaml.Node, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], yaml.Node]]:
    """Each value with the keys that lead to it."""
    if isinstance(node, yaml.MappingNode) and len(keys) < DEEPEST_KEY:
        for key, child in _merged(node).value:
            yield from _leaves(child, (*keys, str(_text_of(key))))
    else:
        yield keys, node


def _merged(node: yaml.MappingNode) -> yaml.MappingNode:
    """With what `<<: *anchor` brings in, under the keys that the mapping does not give itself."""
    if any(key.tag.endswith(":merge") for key, _ in node.value):
        try:
            yaml.constructor.SafeConstructor().flatten_mapping(node)
        except yaml.YAMLError:
            raise InputError(f"Near line {node.start_mark.line + 1}, `<<` names no mapping. Give it one.") from None
        node.value = list({str(_text_of(key)): (key, child) for key, child in node.value}.values())
    return node


def _setting_name(keys: tuple[str, ...]) -> str | None:
    """The setting that these keys name. None for what a robot's parameter file holds for ROS or for other nodes."""
    node_keys: tuple[str, ...] = ()
    if PARAMETERS in keys:
        at = keys.index(PARAMETERS)
        node_keys, keys = keys[:at], keys[at + 1 :]
    elif misspelt := get_close_matches(PARAMETERS, keys, n=1, cutoff=0.8):
        raise InputError(f"{misspelt[0]!r} above it is misspelt. Write {PARAMETERS}, with two underscores.")
    name = ".".join(keys)
    head = name.split(".")[0]
    is_like_ours = head in GROUPS or get_close_matches(name, DECLARATIONS, n=1, cutoff=0.9)
    for_us = not node_keys or node_keys[-1].endswith("*") or "lingbot" in node_keys[-1] or is_like_ours
    return name if for_us and head and head not in NOT_SETTINGS else None


def _text_of(node: yaml.Node) -> str | list[str] | None:
    """A value as it was typed. The declaration gives it its type: YAML would take 1e-3 for a word and 010 for 8."""
    if isinstance(node, yaml.ScalarNode):
        return "" if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode) and all(isinstance(each, yaml.ScalarNode) for each in node.value):
        return [each.value for each in node.value]
    return None


def _checked(name: str, value: Any) -> Any:
    """The value in the setting's own type, if the setting exists and takes it."""
    if name in GROUPS:
        example = next(known for known in DECLARATIONS if known.startswith(f"{name}."))
        raise InputError(
            f"{name} is a group of settings and takes no value. Name one, such as {example}; "
            "in a file, put a space after each colon."
        )
    if name not in DECLARATIONS:
        same_key = [known for known in DECLARATIONS if known.split(".")[1] == name.split(".")[-1]]
        nearest = same_key or [max(DECLARATIONS, key=lambda known: _likeness(name, known))]
        raise InputError(f"There is no setting {name!r}. Did you mean {' or '.join(nearest)}?")
    _, kind, spec = DECLARATIONS[name]
    try:
        if get_origin(kind) is not tuple:
            return _scalar(kind, spec, value)
        items = _split(value) if isinstance(value, str) else list(value)
        if spec.lengths and len(items) not in spec.lengths:
            raise ValueError
        return tuple(_scalar(get_args(kind)[0], spec, item) for item in items)
    except (KeyError, OverflowError, TypeError, ValueError):
        raise InputError(f"{name} cannot be {value!r}. Give {describe(name)}.") from None


def _likeness(name: str, known: str) -> float:
    """A name without its group is compared with the keys alone."""
    return SequenceMatcher(None, name.lower(), known if "." in name else known.split(".")[1]).ratio()


def _split(text: str) -> list[str]:
    inside = text.strip().removeprefix("[").removesuffix("]").strip()
    return [item.strip() for item in inside.split(",")] if inside else []


def _scalar(kind: type, spec: Spec, value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise TypeError
    if kind is int and float(value).is_integer():  # 1e3 or 5.0
        value = int(float(value))
    scalar = BOOLEANS[str(value).lower()] if kind is bool else kind(str(value))
    if (
        (kind is float and not isfinite(scalar))
        or (spec.limits and not spec.limits[0] <= scalar <= spec.limits[1])
        or (spec.choices and scalar not in spec.choices)
    ):
        raise ValueError
    return scalar


def describe(name: str) -> str:
    """The values that a setting takes, in words."""
    _, kind, spec = DECLARATIONS[name]
    if get_origin(kind) is tuple:
        count = " or ".join(map(str, spec.lengths)) or "any count of"
        what = f"a list of {count} {'words' if get_args(kind)[0] is str else 'numbers'}"
    else:
        what = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}[kind]
    if spec.choices:
        what = f"{what} out of {', '.join(spec.choices)}"
    if spec.limits:
        what = f"{what} from {spec.limits[0]:g} to {spec.limits[1]:g}"
    return f"{what} ({spec.unit})" if spec.unit else what
