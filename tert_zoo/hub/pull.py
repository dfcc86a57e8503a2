"""Fetching a policy's two files into the Hub client's cache."""

import os
from pathlib import Path, PurePosixPath

import huggingface_hub
from huggingface_hub import HfApi, errors

from tert_zoo.files import check_size
from tert_zoo.hub.address import Address
from tert_zoo.hub.errors import explained
from tert_zoo.policies.folder import CONFIG_FILE, MAX_BYTES, WEIGHTS_FILE, read_config

_TIMEOUT = 30  # s


def pull(
    address: Address,
    token: str | bool | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    local_files_only: bool = False,
) -> Path:
    """The cached folder of the policy. Both files come from one commit, and a cached commit needs no request."""
    api = HfApi(token=token, library_name="tert-zoo")
    cache = None if cache_dir is None else Path(cache_dir).expanduser()
    offline = local_files_only or huggingface_hub.is_offline_mode()
    with explained(address):
        commit = api.resolve_revision(
            address.repo, revision=address.revision, cache_dir=cache, local_files_only=offline
        ).resolved

        def fetch(name: str, cached_only: bool) -> Path:
            file = address.file(name)
            path = api.hf_hub_download(
                address.repo, file, revision=commit, cache_dir=cache, local_files_only=cached_only
            )
            return Path(path).parent

        try:
            fetch(CONFIG_FILE, cached_only=True)
            return fetch(WEIGHTS_FILE, cached_only=True)
        except errors.LocalEntryNotFoundError:
            if offline:
                raise
        sizes = file_sizes(api, address.repo, commit)
        _check_holds_policy(address, sizes)
        try:
            read_config(fetch(CONFIG_FILE, cached_only=False))  # so that another kind of model is never downloaded
        except ValueError as error:
            raise ValueError(f"{address} holds no policy that can be loaded: {error}") from None
        return fetch(WEIGHTS_FILE, cached_only=False)


def file_sizes(api: HfApi, repo: str, revision: str | None = None) -> dict[str, int]:
    """Bytes, by path in the repository."""
    info = api.model_info(repo, revision=revision, files_metadata=True, timeout=_TIMEOUT)
    return {file.rfilename: file.size or 0 for file in info.siblings or ()}


def _check_holds_policy(address: Address, sizes: dict[str, int]) -> None:
    if missing := [name for name in MAX_BYTES if address.file(name) not in sizes]:
        paths = [PurePosixPath(path) for path in sizes]
        folders = [p.parent for p in paths if p.name == WEIGHTS_FILE and p.with_name(CONFIG_FILE) in paths]
        choices = ", ".join(f"{address.repo}:{folder}" if folder.name else address.repo for folder in folders)
        advice = f"; choose from {choices}" if choices else ""
        raise FileNotFoundError(f"{address} holds no policy: it has no {' or '.join(missing)}{advice}")
    for name, limit in MAX_BYTES.items():
        check_size(f"{name} in {address}", sizes[address.file(name)], limit)
