"""Where a policy is on the Hub: `owner/repo`, then an optional `:subfolder` and an optional `@revision`."""

import re
from dataclasses import dataclass
from typing import Self

from huggingface_hub.utils import validate_repo_id

PREFIX = "hf://"
_ADDRESS = re.compile(r"(\w[\w.-]*/[\w.-]+)(?::([^@]+))?(?:@(.+))?", re.ASCII)
_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)


@dataclass(frozen=True)
class Address:
    repo: str
    subfolder: str | None = None
    revision: str | None = None

    def __post_init__(self) -> None:
        validate_repo_id(self.repo)
        for name in ("subfolder", "revision"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, str) and _PATH.fullmatch(value)):
                raise ValueError(f"bad {name} {value!r}; use letters, digits, '-', '_' and '.', with '/' between parts")

    @classmethod
    def parse(cls, text: str, subfolder: str | None = None, revision: str | None = None) -> Self:
        if not (match := _ADDRESS.fullmatch(text.removeprefix(PREFIX))):
            raise ValueError(f"{text!r} is not a Hub id; write owner/repo, and add :subfolder or @revision if needed")
        for written, given in zip(match.groups()[1:], (subfolder, revision), strict=True):
            if written and given and written != given:
                raise ValueError(f"{text!r} says {written!r}, and the argument says {given!r}; give one of them")
        return cls(match[1], match[2] or subfolder, match[3] or revision)

    def file(self, name: str) -> str:
        """The path in the repository of one of the policy's files."""
        return f"{self.subfolder}/{name}" if self.subfolder else name

    def __str__(self) -> str:
        marked = ((":", self.subfolder), ("@", self.revision))
        return self.repo + "".join(mark + part for mark, part in marked if part)


def has_hub_form(text: str) -> bool:
    return _ADDRESS.fullmatch(text) is not None
