"""Publishing one policy, or the whole zoo, in one commit."""

import math
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoCard

from tert_gym.checks import check_integer
from tert_zoo import zoo
from tert_zoo.files import write_atomically
from tert_zoo.hub.card import CARD_FILE, REPLAY_FILE, Notes, is_blank_or_ours, root_card, zoo_card
from tert_zoo.hub.staging import check_env_id, scored, stage
from tert_zoo.policies import Policy
from tert_zoo.policies.folder import CONFIG_FILE, MAX_BYTES, WEIGHTS_FILE, is_policy_config
from tert_zoo.zoo.address import Address
from tert_zoo.zoo.errors import explained
from tert_zoo.zoo.pull import file_sizes

WHOLE_ZOO = "all"
_MAX_TEXT_BYTES = MAX_BYTES[CONFIG_FILE]


@dataclass(frozen=True)
class Published:
    """The result of `push`. After a dry run, only `folder` is set."""

    ids: tuple[str, ...] = ()  # for `load`, each pinned to the new commit
    url: str | None = None
    private: bool | None = None
    folder: Path | None = None


def push(
    policy: Policy | str | os.PathLike[str],
    repo: str,
    *,
    public: bool = False,
    description: str = "",
    license: str | None = None,
    episodes: int | None = None,
    env_id: str | None = None,
    replay: bool = True,
    dry_run: str | os.PathLike[str] | None = None,
    token: str | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> Published:
    """Score a policy, write its model card, and upload them to the Hugging Face Hub.

    Args:
        policy: a policy, anything that `load` takes, or "all" for the whole zoo.
        repo: `owner/repo`, or `owner/repo:subfolder`.
        public: whether a new repository is public. One that exists stays as it is.
        description: plain text for the top of the card.
        license: one of the Hub's ids. The zoo's own policies default to "mit", and others to none.
        episodes: for each terrain and level. By default 20, and the zoo's own policies keep their recorded scores.
        env_id: the Gymnasium environment that scores a policy which is not for the A1.
        replay: whether to record a video, where rendering works.
        dry_run: a new folder to write the repository's files into. Nothing is sent.
        token: by default that of `hf auth login` or `HF_TOKEN`.
        progress: is called with the share of the work done.
    """
    address = Address.parse(repo)
    if address.revision is not None:
        raise ValueError(f"push commits to the main branch; drop @{address.revision} from {repo!r}")
    if episodes is not None:
        check_integer("episodes", episodes, 1, math.inf)
    whole_zoo = policy == WHOLE_ZOO
    ours = whole_zoo or policy in zoo.list_policies()
    notes = Notes(description, license or ("mit" if ours else None))
    sources = (
        {Address(address.repo, address.file(n)): n for n in zoo.list_policies()} if whole_zoo else {address: policy}
    )
    policies = {at: given if isinstance(given, Policy) else zoo.load(given) for at, given in sources.items()}
    for loaded in policies.values():
        check_env_id(loaded, env_id)
    api, kept = HfApi(token=token, library_name="tert-zoo"), None if dry_run is None else Path(dry_run).expanduser()
    if kept is None:
        with explained(address):
            _check_allowed(api, api.whoami(), address, notes)
            if api.repo_exists(address.repo):
                _check_replaceable(api, address, {address, *policies})
    elif kept.exists() and (not kept.is_dir() or any(kept.iterdir())):
        raise FileExistsError(f"{kept} already exists; delete it, or choose another folder for the dry run")

    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, "repository")  # a temporary folder's own permissions must not be copied
        for index, (place, loaded) in enumerate(policies.items()):
            if episodes is not None or not ours:
                loaded = policies[place] = scored(loaded, env_id, episodes, _share(progress, index, len(policies)))
            stage(loaded, place, root, notes, env_id, replay)
            progress((index + 1) / len(policies))
        if whole_zoo:
            configs = {str(sources[place]): loaded.config for place, loaded in policies.items()}
            write_atomically(root / address.file(CARD_FILE), zoo_card(configs, address, notes).encode())
        if kept is not None:
            shutil.copytree(root, kept, dirs_exist_ok=True)
            return Published(folder=kept)
        with explained(address):
            return _upload(api, root, address, list(policies), notes, public)


def _share(progress: Callable[[float], None], index: int, count: int) -> Callable[[float], None]:
    return lambda done: progress((index + done) / count)


def _check_replaceable(api: HfApi, address: Address, places: set[Address]) -> None:
    """A policy may replace a policy and its card, but not another kind of model, nor a card that someone wrote."""
    _, sizes = file_sizes(api, address.repo)

    def download(path: str) -> Path | None:
        return Path(api.hf_hub_download(address.repo, path)) if sizes.get(path, math.inf) <= _MAX_TEXT_BYTES else None

    for place in places:
        if place.file(CONFIG_FILE) in sizes or place.file(WEIGHTS_FILE) in sizes:
            if (config := download(place.file(CONFIG_FILE))) is None or not is_policy_config(config):
                raise FileExistsError(
                    f"{place} holds a model that is not a policy; choose another repository or subfolder"
                )
        elif place.file(CARD_FILE) in sizes:
            card = download(place.file(CARD_FILE))
            if card is None or not is_blank_or_ours(card):
                raise FileExistsError(f"{place} has a {CARD_FILE} of its own; choose another repository or subfolder")


def _check_allowed(api: HfApi, account: dict[str, Any], address: Address, notes: Notes) -> None:
    """What the Hub would otherwise refuse only after the minutes of scoring."""
    with warnings.catch_warnings(action="ignore"):
        try:
            RepoCard(root_card(address, [], notes)).validate()
        except ValueError as error:
            raise ValueError(f"the Hub does not take the license {notes.license!r}: {error}") from None
    owner = address.repo.split("/")[0].lower()
    owners = [account["name"], *(org["name"] for org in account.get("orgs", ()) if org.get("roleInOrg") != "read")]
    if account.get("auth", {}).get("accessToken", {}).get("role") == "read":
        raise PermissionError(f"your token can only read, so it may not publish to {address.repo} (403)")
    if api.repo_exists(address.repo):
        api.auth_check(address.repo, write=True)
    elif owner not in map(str.lower, owners):
        raise PermissionError(f"your token may not create {address.repo} (403); choose an owner from {owners}")


def _upload(api: HfApi, root: Path, address: Address, places: list[Address], notes: Notes, public: bool) -> Published:
    url = api.create_repo(address.repo, private=not public, exist_ok=True)
    _, present = file_sizes(api, address.repo)
    files: dict[str, Path | bytes]
    files = {path.relative_to(root).as_posix(): path for path in sorted(root.rglob("*")) if path.is_file()}
    if CARD_FILE not in present:
        files.setdefault(CARD_FILE, root_card(address, places, notes).encode())
    # An earlier policy's replay must not stand beside these weights.
    stale = {place.file(REPLAY_FILE) for place in places} & present.keys() - files.keys()
    operations = [CommitOperationDelete(name) for name in sorted(stale)] + [
        CommitOperationAdd(name, content) for name, content in files.items()
    ]
    commit = api.create_commit(address.repo, operations, commit_message=f"Publish {address} with tert-zoo")
    ids = tuple(str(Address(place.repo, place.subfolder, commit.oid)) for place in places)
    return Published(ids, str(url), api.model_info(address.repo).private)
