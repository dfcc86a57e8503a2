"""Episodes as CSV: written for a spreadsheet, and read back to replay one."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from tert_gym.checks import check_choice
from tert_gym.robot import JOINT_NAMES
from tert_gym.terrain import LEVELS
from tert_zoo.evaluation.episodes import BATCH_SIZES, MAX_EPISODES, SEED_SETS
from tert_zoo.evaluation.results import EpisodeResult
from tert_zoo.files import check_size, json_bytes

_MAX_BYTES = 10**9
_GUARD = "'"  # before text that a spreadsheet would run, and before text that starts with the guard
_GUARDED = ("=", "+", "-", "@", _GUARD)
_PART_NAMES = {3: "xyz", 12: JOINT_NAMES}


@dataclass(frozen=True)
class Replay:
    """What it takes to run one row again."""

    policy: str
    seeds: str
    terrain: str
    level: Annotated[int, msgspec.Meta(ge=0, lt=LEVELS)]
    number: Annotated[int, msgspec.Meta(ge=0, lt=MAX_EPISODES)]
    batch: Annotated[int, msgspec.Meta(ge=1, le=max(BATCH_SIZES.values()))]
    slot: Annotated[int, msgspec.Meta(ge=0)]
    options: dict[str, Any]
    ending: str

    def __post_init__(self) -> None:
        check_choice("seeds", self.seeds, SEED_SETS)
        if self.slot >= self.batch:
            raise ValueError(f"slot {self.slot} lies outside its batch of {self.batch}")


def csv_bytes(episodes: Mapping[str, Sequence[EpisodeResult]], seeds: str, options: Mapping[str, Any]) -> bytes:
    """Rows are numbered from 1, policy after policy."""
    method = {"seeds": seeds, "options": json_bytes(options, None).decode().strip()}
    rows = [{"policy": name, **_flat(result), **method} for name, own in episodes.items() for result in own]
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["row", *rows[0]])
    writer.writerows([number, *map(_cell, row.values())] for number, row in enumerate(rows, 1))
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel misreads all but ASCII


def read_replay(path: Path, row: int) -> Replay:
    """The line whose `row` column has this number, however the file has been sorted or filtered since."""
    check_size(path, path.stat().st_size, _MAX_BYTES)
    needed = ["row", *Replay.__annotations__]
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            reader = csv.DictReader(file, restval="")
            if missing := [name for name in needed if name not in (reader.fieldnames or ())]:
                raise ValueError(f"it lacks the columns {missing}; save it with commas between them, not semicolons")
            cells = next((cells for cells in reader if cells["row"].strip() == str(row)), None)
        if cells is None:
            raise ValueError(f"no line has {row} in its `row` column")
        values = {name: cells[name].removeprefix(_GUARD) for name in needed}
        return msgspec.convert(values | {"options": json.loads(values["options"])}, Replay, strict=False)
    except UnicodeDecodeError:
        raise ValueError(f"cannot replay from {path}: it is not UTF-8 text; save it as CSV UTF-8") from None
    except (ValueError, csv.Error, msgspec.ValidationError) as error:
        raise ValueError(f"cannot replay from {path}: {error}") from None


def _flat(result: EpisodeResult) -> dict[str, Any]:
    values = asdict(result)
    flat: dict[str, Any] = {}
    for name, value in (values | values["drawn"]).items():
        if isinstance(value, list | tuple):
            flat |= {f"{name}_{part}": each for part, each in zip(_PART_NAMES[len(value)], value, strict=True)}
        elif name != "drawn":
            flat[name] = value
    return dict(sorted(flat.items(), key=lambda item: item[0].endswith(JOINT_NAMES)))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _GUARD + value if value.startswith(_GUARDED) or value[:1].isspace() else value
    return f"{value:.6g}"
