"""Finding a policy by name or folder."""

import os
from pathlib import Path

from tert_zoo.policies import Policy

WEIGHTS = Path(__file__).parent / "weights"


def list_policies() -> list[str]:
    """The names of the policies that ship with the package."""
    return sorted(config.parent.name for config in WEIGHTS.glob("*/config.json"))


def load(name_or_folder: str | os.PathLike[str]) -> Policy:
    """Load a shipped policy by name, or any policy from its folder. A name wins; write ./NAME for a folder."""
    if isinstance(name_or_folder, str) and name_or_folder in list_policies():
        return Policy.from_folder(WEIGHTS / name_or_folder)
    folder = Path(name_or_folder).expanduser()
    if not folder.is_dir():
        raise FileNotFoundError(
            f"no policy {str(name_or_folder)!r}: give a policy folder, or one of {', '.join(list_policies())}"
        )
    return Policy.from_folder(folder)
