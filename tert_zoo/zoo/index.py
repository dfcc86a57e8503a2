"""The zoo's list. Reading it loads no torch."""

from pathlib import Path

from tert_zoo.files import read_json_object

INDEX = Path(__file__).parent.parent / "index.json"
WEIGHTS = INDEX.with_name("weights")
IN_WHEEL = "wheel"


def entries() -> dict[str, str]:
    """By name: "wheel", or a commit on the Hub."""
    return read_json_object(INDEX)


def list_policies() -> list[str]:
    """The names in the zoo."""
    return sorted(entries())
