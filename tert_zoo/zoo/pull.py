"""Fetching a policy's two files into the Hub client's cache."""

import logging
import os
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath

import huggingface_hub
from huggingface_hub import HfApi, constants, errors
from huggingface_hub.file_download import REGEX_COMMIT_HASH, repo_folder_name
from huggingface_hub.utils import httpx

from tert_zoo.files import check_size, write_atomically
from tert_zoo.policies.folder import CONFIG_FILE, MAX_BYTES, WEIGHTS_FILE, read_config
from tert_zoo.zoo.address import Address
from tert_zoo.zoo.errors import explained, is_passing, not_cached


def pull(
    address: Address,
    token: str | bool | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    local_files_only: bool = False,
) -> Path:
    """The cached folder of the policy. Both files come from one commit, and a cached commit needs no request."""
    cache = _Cache(address, Path(cache_dir or constants.HF_HUB_CACHE).expanduser())
    cached = cache.latest()
    if cached is not None and cache.is_pinned:
        return cached
    if local_files_only or huggingface_hub.is_offline_mode():
        return cached or not_cached(address, "offline mode is on")
    with explained(address):
        try:
            return _download(HfApi(token=token, library_name="tert-zoo"), address, cache)
        except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError, httpx.TransportError) as error:
            if (reason := is_passing(error)) is None:
                raise
    if cached is None:
        not_cached(address, reason)
    logging.getLogger(__name__).warning(f"{address} comes from the cache, as {reason}")
    return cached


def file_sizes(api: HfApi, repo: str, revision: str | None = None) -> tuple[str, dict[str, int]]:
    """The commit, and the bytes of each path in it. The client would wait for ever, so this has its usual time-out."""
    info = api.model_info(repo, revision=revision, files_metadata=True, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    if not REGEX_COMMIT_HASH.fullmatch(info.sha or ""):
        raise ConnectionError(f"the answer for {repo} names no commit; check HF_ENDPOINT")
    return str(info.sha), {file.rfilename: file.size or 0 for file in info.siblings or ()}


def _download(api: HfApi, address: Address, cache: "_Cache") -> Path:
    commit, sizes = file_sizes(api, address.repo, address.revision)
    _check_holds_policy(address, sizes)

    def fetch(name: str) -> Path:
        return Path(api.hf_hub_download(address.repo, address.file(name), revision=commit, cache_dir=cache.root)).parent

    folder = fetch(CONFIG_FILE)
    try:
        read_config(folder)  # so that another kind of model is never downloaded
    except ValueError as error:
        raise ValueError(f"{address} holds no policy that can be loaded: {error}") from None
    fetch(WEIGHTS_FILE)
    cache.remember(commit)
    return folder


class _Cache:
    """The client's folder for one repository. The client knows only a branch's last commit, so we add the earlier."""

    def __init__(self, address: Address, root: Path) -> None:
        self.root, self._address = root, address
        self._folder = root / repo_folder_name(repo_id=address.repo, repo_type="model")
        self._revision = address.revision or constants.DEFAULT_REVISION
        self._history_prefix = f"tert-zoo~{self._revision.replace('/', '+')}~"  # no branch can have such a name
        self.is_pinned = bool(REGEX_COMMIT_HASH.fullmatch(self._revision))

    def latest(self) -> Path | None:
        """The newest snapshot with both files that this revision is known to have pointed to."""
        if self.is_pinned:
            return self._complete(self._revision)
        commits = [*self._history(), self._current()]
        return next(filter(None, map(self._complete, filter(None, reversed(commits)))), None)

    def remember(self, commit: str) -> None:
        if self.is_pinned:
            return
        history, refs = self._history(), self._folder / "refs"
        with suppress(OSError):  # a shared cache may be read-only
            for known in filter(None, (self._current(), commit)):
                if history[-1:] != [known] and (self._folder / "snapshots" / known).is_dir():
                    refs.mkdir(exist_ok=True)
                    write_atomically(refs / f"{self._history_prefix}{time.time_ns() + len(history)}", known.encode())
                    history.append(known)
            if self._current() != commit:
                (refs / self._revision).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(refs / self._revision, commit.encode())

    def _current(self) -> str | None:
        ref = self._folder / "refs" / self._revision
        return ref.read_text().strip() if ref.is_file() else None

    def _history(self) -> list[str]:
        """Oldest first."""
        return [ref.read_text() for ref in sorted(self._folder.glob(f"refs/{self._history_prefix}*"))]

    def _complete(self, commit: str) -> Path | None:
        folder = self._folder / "snapshots" / commit / (self._address.subfolder or "")
        return folder if all((folder / name).is_file() for name in MAX_BYTES) else None


def _check_holds_policy(address: Address, sizes: dict[str, int]) -> None:
    if missing := [name for name in MAX_BYTES if address.file(name) not in sizes]:
        paths = [PurePosixPath(path) for path in sizes]
        folders = [p.parent for p in paths if p.name == WEIGHTS_FILE and p.with_name(CONFIG_FILE) in paths]
        choices = ", ".join(f"{address.repo}:{folder}" if folder.name else address.repo for folder in folders)
        advice = f"; choose from {choices}" if choices else ""
        raise FileNotFoundError(f"{address} holds no policy: it has no {' or '.join(missing)}{advice}")
    for name, limit in MAX_BYTES.items():
        check_size(f"{name} in {address}", sizes[address.file(name)], limit)
