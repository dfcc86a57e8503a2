"""`tert list`."""

from dataclasses import asdict
from typing import Any

import numpy as np

from tert_zoo import zoo
from tert_zoo.cli.output import print_table
from tert_zoo.files import read_json_object
from tert_zoo.zoo import index


def list_command() -> None:
    """List the zoo's policies, with their standard-test scores."""
    rows = []
    for name in zoo.list_policies():
        if (config := _stored_config(name)) is None:
            rows.append([name, "not downloaded yet", *["-"] * 5])
            continue
        scores, keys = config["scores"]["all"], config["observation"]
        size = sum(int(np.prod(shape)) for shape in keys.values())
        figures = "{crossed:.1%} {speed:.2f} {episode_return:.2f} {power:.1f}".format_map(scores).split()
        rows.append([name, f"{size}, {'privileged' if len(keys) > 1 else 'blind'}", str(scores["episodes"]), *figures])
    print_table(["Policy", "Inputs", "Episodes", "Crossed", "Speed m/s", "Return", "Power W"], rows)


def _stored_config(name: str) -> dict[str, Any] | None:
    if index.entries()[name] == index.IN_WHEEL:
        return read_json_object(index.WEIGHTS / name / "config.json")
    try:
        return asdict(zoo.load(name, local_files_only=True).config)
    except FileNotFoundError:
        return None
