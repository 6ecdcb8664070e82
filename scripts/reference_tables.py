"""The docs' tables of commands and config keys, from the parsers and the configs' comments."""

import json
from argparse import ArgumentParser
from contextlib import suppress
from importlib import import_module
from unittest import mock

import yaml

from squadxl.cli import COMMANDS
from squadxl.launch.config import compose_job
from squadxl.launch.help import comments_in, config_files, summary_of
from squadxl.runs.recipe import CONFIG_DIR, flatten


class _Parsing(Exception):
    pass


def _parser_of(module: str) -> ArgumentParser:
    """Each command builds its parser inside `main`."""
    stopping = mock.patch.object(ArgumentParser, "format_help", autospec=True, side_effect=_Parsing)
    with stopping as asked, suppress(_Parsing):
        import_module(f"squadxl.{module}").main(["--help"])
    return asked.call_args.args[0]


def commands() -> list[list[str]]:
    return [["Command", "Does"], *([f"`{name}`", does] for name, (_, does) in COMMANDS.items())]


def command_options() -> list[list[str]]:
    takers: dict[tuple[str, str], list[str]] = {}
    for name, (module, _) in COMMANDS.items():
        for action in _parser_of(module)._actions[1:] if name != "train" else ():
            value = "" if action.nargs == 0 else action.metavar or action.dest.upper()
            value = ", ".join(action.choices).join("{}") if action.choices else value
            words = [*action.option_strings, *([value] if isinstance(value, str) else value)]
            takers.setdefault((" ".join(words).strip(), action.help), []).append(name)
    rows = ([", ".join(names), f"`{option}`", does] for (option, does), names in takers.items())
    return [["Of", "Option", "Is"], *rows]


def config_groups() -> list[list[str]]:
    chosen, rows = compose_job([]).choices, [["Option (the default in bold)", "Is"]]
    for path in config_files(CONFIG_DIR)[1:]:
        group = path.parent.relative_to(CONFIG_DIR).as_posix()
        bold = "**" if chosen.get(group) == path.stem else ""
        rows.append([f"{bold}`{group}={path.stem}`{bold}", summary_of(path)])
    return rows


def config_keys() -> list[list[str]]:
    plain, rows = compose_job([]), {}
    defaults = flatten(plain.config)
    for path in config_files(CONFIG_DIR):
        group = path.parent.relative_to(CONFIG_DIR)
        own = flatten(yaml.safe_load(path.read_text()) or {}, "".join(f"{p}." for p in group.parts))
        option = str(plain.choices.get(group.as_posix()))
        is_chosen = option.split("_")[0] == path.stem.split("_")[0]
        for key, comment in comments_in(path, group):
            if key in own and not key.startswith("hydra.") and (key not in rows or is_chosen):
                value = _shown(defaults.get(key, own[key]))
                source = "" if key in defaults else f" in `{path.stem}`"
                rows[key] = [f"`{key}`", f"`{value}`{source}", comment]
    in_order = sorted(rows, key=lambda key: key.partition(".")[0] if "." in key else "")
    return [["Key", "Default", "Is"], *map(rows.get, in_order)]


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


TABLES = {each.__name__: each for each in (commands, command_options, config_groups, config_keys)}
