"""Takes a sample file, and writes a source that reads it into `headrace.yaml`, with its doubts."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from headrace_resources.config import Config
from headrace_resources.config.base import Name
from headrace_resources.config.loading import load_config
from headrace_resources.config.presets import is_for_any_source, preset_settings
from headrace_resources.errors import BadFileError, UsageError


@dataclass(frozen=True)
class Added:
    # Empty if a built-in source reads the sample as it is.
    entry: str
    doubts: list[str]
    summary: str = ""


def _flow(value: Any) -> str:
    """One line of YAML."""
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**6)[
        1:-2
    ]


def _entry(name: str, source: dict[str, Any]) -> str:
    settings = [f"  {key}: {_flow(value)}" for key, value in source.items() if key != "columns"]
    columns = [f"    {_flow(column)}: {_flow(spec)}" for column, spec in source.get("columns", {}).items()]
    return "\n".join([f"{_flow(name)}:", *settings, *["  columns:"][: len(columns)], *columns, ""])


def _with_source(text: str, name: str, source: dict[str, Any]) -> str:
    """Only inserts text, so comments and layout stay as they are."""
    top = yaml.compose(text, yaml.SafeLoader)
    key, value = next(((k, v) for k, v in (top.value if top else []) if k.value == "sources"), (None, None))
    indent = "  "
    if isinstance(value, yaml.MappingNode):
        if value.flow_style:
            at: int = value.start_mark.index + 1
            return text[:at] + _flow({name: source})[1:-1] + ", " * bool(value.value) + text[at:]
        indent = " " * value.value[0][0].start_mark.column
    entry = "".join(indent + line for line in _entry(name, source).splitlines(keepends=True))
    text = text.removesuffix("\n") + "\n"
    if key is None:
        return f"{text}\nsources:\n{entry}"
    at = text.index("\n", key.end_mark.index) + 1
    return text[:at] + entry + text[at:]


def _drafted(config: Config, name: str, path: Path) -> tuple[dict[str, Any], list[str], list[str]]:
    """The source's settings, what the sample left open, and its fields that may mark a deletion."""
    from headrace.drafting import built_in, choices, sampling  # Most commands never need Arrow.

    sample = sampling.read_sample(path, config.limits)
    preset = sample.preset_for(name)
    if preset and not is_for_any_source(preset):
        return {"preset": preset}, [], []
    sampled = sampling.sampled_fields(sample, preset_settings(name, preset) if preset else {}, config.limits)
    if name in config.sources:
        source, doubts = built_in.mapping(name, config, sampled)
    else:
        source, doubts = choices.draft(name, sampled, are_changes=bool(preset))
        presets = {other: sample.preset_for(other) for other in config.sources}
        vendors = (other for other, found in presets.items() if found and not is_for_any_source(found))
        if other := next(vendors, None) or built_in.lookalike(config.sources, name, sampled):
            doubts.append(
                f"This looks like the built-in source {other}. Only those reach the marts, such as "
                f"sessions and their revenue. For that, remove {name} from headrace.yaml and run: "
                f"headrace source add {other} {shlex.quote(str(path))}"
            )
    if preset:
        source.get("columns", {}).pop("deleted", None)
    return ({"preset": preset} if preset else {}) | source, doubts, choices.delete_markers(sampled)


def _require_new_name(file: Path, name: str) -> None:
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError as error:
        raise UsageError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    if name in ((yaml.load(file.read_bytes(), yaml.BaseLoader) or {}).get("sources") or {}):
        raise UsageError(f"the source {name} exists in {file.name}; choose another name, or change its entry")


def write_source(file: Path, environment: str, name: str, source: dict[str, Any]) -> str:
    """Adds a new source to `headrace.yaml`, and returns its entry."""
    _require_new_name(file, name)
    file = file.resolve()
    newline = "\r\n" if b"\r\n" in file.read_bytes() else "\n"
    # The real file is replaced only by one that loads.
    trial = file.with_name(f".{file.name}.tmp")
    try:
        trial.write_text(_with_source(file.read_text("utf-8"), name, source), "utf-8", newline=newline)
        load_config(trial, environment)
        shutil.copymode(file, trial)
        trial.replace(file)
    except (UsageError, UnicodeError) as error:
        raise UsageError(f"{error}\nAdd this under `sources:` by hand:\n{_entry(name, source)}") from None
    finally:
        trial.unlink(missing_ok=True)
    return _entry(name, source)


def add_source(
    file: Path, environment: str, name: str, sample: Path, extra: dict[str, Any] | None = None
) -> Added:
    """Drafts a source from the sample. `extra` settings go over the draft's, and None removes one."""
    config = load_config(file, environment)
    _require_new_name(file, name)
    try:
        source, doubts, markers = _drafted(config, name, sample)
    except BadFileError as error:
        raise UsageError(f"{sample}: {error}", values=error.values) from None
    if extra and "columns" in extra:
        extra = extra | {"columns": source.get("columns", {}) | extra["columns"]}
    source = {key: value for key, value in (source | (extra or {})).items() if value is not None}
    entry = write_source(file, environment, name, source) if source else ""
    from headrace.drafting.trial import trial_read

    config = load_config(file, environment)
    tried = trial_read(config, name, sample, markers)
    if entry:
        summary = f"Added to {file.name}; check it:\n\n{entry}"
    else:
        summary = f"{name} needs no settings for it." if tried.is_read else f"Found no settings for {name}."
    return Added(entry, doubts + tried.doubts, summary)


def landing_folder(config: Config, name: str) -> str:
    """Where a source's files go, under landing. It may be a source that is not declared yet."""
    source, countries = config.sources.get(name), list(config.countries)
    if source and not source.per_country:
        return f"{name}/<YYYY-MM-DD>/"
    return f"{name}/{countries[0] if len(countries) == 1 else '<country>'}/<YYYY-MM-DD>/"
