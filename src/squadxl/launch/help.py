"""`squadxl train --help`, made from the comments of the config files so that it cannot go stale.

An option is described by its file's first comment, and a group or a key by the comment after it.
"""

import json
import re
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from squadxl.launch.config import composed
from squadxl.runs.recipe import CONFIG_DIR, flatten

_USAGE = """\
Train a reader on SQuAD 2.0 or your own data, or sweep over several.

  squadxl train data=demo                              a minute's check, with no network
  squadxl train experiment=speedrun                    a good reader in minutes on a CPU
  squadxl train model=txl dropout=discrete dropout.p=0.2
  squadxl train data.train=mine.csv                    your own questions
  squadxl train -m dropout=none,discrete seed=0,1,2    a sweep
  squadxl train ... hydra.run.dir=runs/mine            names the folder; again, resumes
  squadxl train --config-dir my_conf model=mine        your own configs
  squadxl train model=bidaf --cfg job --resolve        prints every key, and trains nothing"""
_LINE = re.compile(r"( *)(?:- )?([\w/]+):[^#]*(?:# (.*))?")


def describe_config(arguments: list[str]) -> str:
    """The groups with their options, and the keys of the config that `arguments` compose."""
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    options, rest = parser.parse_known_args(arguments)
    overrides = [each for each in rest if "=" in each and not each.startswith("-")]
    parsed = OverridesParser.create().parse_overrides(overrides)
    overrides = [str(each.input_line) for each in parsed if not each.is_sweep_override()]
    with composed(overrides, options.config_dir) as config:
        chosen = dict(config.hydra.runtime.choices)
        OmegaConf.resolve(config.optim)
        values = flatten(OmegaConf.to_container(config))  # type: ignore[arg-type]
    roots = [CONFIG_DIR, *filter(None, [options.config_dir])]
    files = [(path, path.parent.relative_to(root)) for root in roots for path in config_files(root)]
    comments: dict[str, str] = {}
    # A key may mean other things in other options, so those named like the chosen one come last.
    for path, group in sorted(files, key=lambda file: _likeness(file, chosen)):
        comments.update(comments_in(path, group))

    lines = [_USAGE, "", "Groups, chosen as group=option. A * marks this command's choice."]
    for group in dict.fromkeys(folder for _, folder in files if folder.name):
        name = group.as_posix()
        lines += ["", f"{name}: {comments.get(name, '')}"]
        for path in (path for path, folder in files if folder == group):
            is_chosen = path.stem in re.findall(r"\w+", str(chosen.get(name)))
            lines.append(f"  {'*' if is_chosen else ' '} {path.stem:<26}{summary_of(path)}")
    lines += ["", "Common keys, set as key=value, with this command's values:", ""]
    for key, value in values.items():
        if key in comments and not key.startswith("hydra."):
            shown = value if isinstance(value, str) else json.dumps(value)
            lines.append(f"  {f'{key}={shown}':<35} {comments[key]}")
    return "\n".join(line.rstrip() for line in lines)


def config_files(root: Path) -> list[Path]:
    """The primary config, then the experiments, then the other groups."""
    paths = root.rglob("*.yaml")
    return sorted(
        paths, key=lambda p: (p.parent != root, p.parent.name != "experiment", p.parent, p)
    )


def _likeness(file: tuple[Path, Path], chosen: dict[str, object]) -> tuple[bool, bool]:
    path, group = file
    option = str(chosen.get(group.as_posix()))
    return path.stem.partition("_")[0] == option.partition("_")[0], path.stem == option


def summary_of(path: Path) -> str:
    found = re.search(r"\A(?:# @package.*\n)?# (?!@)(.*)", path.read_text())
    return found[1] if found else ""


def comments_in(path: Path, group: Path) -> Iterator[tuple[str, str]]:
    """Each commented key by its dotted name, and each commented group by its path."""
    text, parents = path.read_text(), list[str]()
    if text.startswith("# @package"):  # these say why a value was chosen, and not what the key is
        return
    for found in filter(None, map(_LINE.fullmatch, text.splitlines())):
        indent, name, comment = found.groups()
        parents[len(indent) // 2 :] = [name]
        if comment and parents[0] == "defaults":
            yield (group / name).as_posix(), comment
        elif comment:
            yield ".".join([*group.parts, *parents]), comment
