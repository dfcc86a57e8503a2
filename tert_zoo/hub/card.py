"""Model cards. Whatever a user or a config supplies passes through `text` or a checked id."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData, RepoCard

from tert_gym import ENV_IDS
from tert_zoo.policies import PolicyConfig
from tert_zoo.policies.interface import control_facts, observation_layout, plugin_terms
from tert_zoo.zoo.address import Address

CARD_FILE, REPLAY_FILE = "README.md", "replay.mp4"
MAX_DESCRIPTION = 10_000
_LIBRARY, _TASK = "tert-zoo", "reinforcement-learning"
_A1_TAGS = ["robotics", "quadruped", "unitree-a1"]
# A score's key, its heading, and its format.
_COLUMNS = {
    "episodes": ("Episodes", "d"),
    "crossed": ("Crossed", ".1%"),
    "falls": ("Falls", ".1%"),
    "speed": ("Speed, m/s", ".2f"),
    "episode_return": ("Return", ".2f"),
    "smoothness": ("Smoothness", ".2f"),
    "power": ("Power, W", ".1f"),
}
_SNIPPET = """\
```python
import gymnasium as gym
import tert_zoo

policy = tert_zoo.load({address!r})
env = gym.make({env_id!r}, **policy.env_options)
obs, info = env.reset(seed=0)
state, done = None, False
while not done:
    action, state = policy.predict(obs, state, deterministic=True)
    obs, reward, terminated, truncated, info = env.step(action)
    done = terminated or truncated
```"""


@dataclass(frozen=True)
class Notes:
    """What the publisher adds to a card."""

    description: str = ""
    license: str | None = None

    def __post_init__(self) -> None:
        if len(self.description) > MAX_DESCRIPTION:
            raise ValueError(
                f"the description has {len(self.description):,} characters; the limit is {MAX_DESCRIPTION:,}"
            )
        if self.license is not None and not re.fullmatch(r"[a-z0-9][a-z0-9.+-]{0,63}", self.license):
            raise ValueError(f"bad license {self.license!r}; give one of the Hub's ids, such as mit or apache-2.0")


def policy_card(config: PolicyConfig, address: Address, notes: Notes, env_id: str, has_replay: bool) -> str:
    """The README of one policy, whose `config.scores` are filled in."""
    steps = f", trained for {config.steps:,} steps" if config.steps else ""
    subject = "A walking policy for the Unitree A1" if config.drives_a1 else f"A policy for {text(env_id)}"
    sections = [
        f"# {text(address)}",
        text(notes.description),
        f"{subject}, in the format of the tert-zoo package. Its network is of the kind "
        f"{text(config.architecture['kind'])}{steps}.",
        f"[Watch one episode]({REPLAY_FILE})" if has_replay else "",
        "## Use it",
        "With tert-zoo installed:",
        _SNIPPET.format(address=str(address), env_id=env_id),
        _plugins(config),
        f"`tert export {address}` writes an ONNX file that runs without the package.",
        "## Scores",
        _method(config, env_id),
        _scores_table("Terrain" if config.drives_a1 else "Task", config.scores),
        "## Observation",
        _layout(config),
        *_action(config),
        "## Limits",
        "\n".join(f"- {limit}" for limit in _limits(config)),
    ]
    dataset = ("tert-zoo-standard-test", "tert-zoo standard test") if config.drives_a1 else (env_id, env_id)
    results = [
        EvalResult(_TASK, *dataset, key, round(config.scores["all"][key], 4), metric_name=heading)
        for key, (heading, _) in _COLUMNS.items()
        if key in config.scores["all"] and key != "episodes"
    ]
    tags = _A1_TAGS if config.drives_a1 else []
    return _page(
        sections, notes, tags, model_name=address.subfolder or address.repo.split("/")[1], eval_results=results
    )


def zoo_card(configs: Mapping[str, PolicyConfig], address: Address, notes: Notes) -> str:
    """The README of a repository that holds each policy in a folder of its name."""
    rows = {f"[{text(name)}]({name}/{CARD_FILE})": config.scores["all"] for name, config in configs.items()}
    first = Address(address.repo, address.file(next(iter(configs))))
    sections = [
        f"# {text(address)}",
        text(notes.description),
        "Walking policies for the Unitree A1, from the tert-zoo package. Each folder has a card of its own, with the "
        "method of these scores, the observation and the limits.",
        _scores_table("Policy", rows),
        _SNIPPET.format(address=str(first), env_id=ENV_IDS["mixed"]),
    ]
    return _page(sections, notes, _A1_TAGS)


def root_card(address: Address, places: Sequence[Address], notes: Notes) -> str:
    """For a repository that has none, when the policies go into subfolders. The Hub reads only this one's metadata."""
    links = "\n".join(f"- [{text(place.subfolder)}]({place.file(CARD_FILE)})" for place in places)
    about = "Policies in the format of the tert-zoo package. Each folder has a card of its own, among them:"
    return _page([f"# {text(address.repo)}", about, links], notes, [])


def is_blank_or_ours(path: Path) -> bool:
    """The Hub gives a new repository a card with no text."""
    card = RepoCard.load(path, ignore_metadata_errors=True)
    return not card.text.strip() or card.data.get("library_name") == _LIBRARY


def text(value: object) -> str:
    """One line of Markdown that shows the value as it is: no markup, link, HTML or formula."""
    # On the Hub two backslashes can open a formula, so an escaped backslash becomes an entity.
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(value).split())).replace("\\\\", "&#92;")


def _page(sections: Iterable[str], notes: Notes, tags: list[str], **metadata: Any) -> str:
    data = ModelCardData(
        library_name=_LIBRARY, pipeline_tag=_TASK, license=notes.license, tags=[_TASK, *tags], **metadata
    )
    return "\n\n".join([f"---\n{data.to_yaml()}\n---", *filter(None, sections)]) + "\n"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def _scores_table(first: str, scores: Mapping[str, Mapping[str, Any]]) -> str:
    columns = {key: column for key, column in _COLUMNS.items() if all(key in row for row in scores.values())}
    rows = [[name, *(format(row[key], spec) for key, (_, spec) in columns.items())] for name, row in scores.items()]
    return _table([first, *(heading for heading, _ in columns.values())], rows)


def _method(config: PolicyConfig, env_id: str) -> str:
    if not config.drives_a1:
        return f"The mean over episodes of {text(env_id)}, with deterministic actions."
    return (
        f"`tert eval --episodes {config.scores['all']['episodes'] // 50}` on MuJoCo: five terrains at ten levels, with "
        "random friction and up to 5 kg of load, at 0.4 m/s. A robot has crossed if it leaves its 8 m tile and never "
        "falls. Return alone proves nothing, as standing still earns about 19."
    )


def _plugins(config: PolicyConfig) -> str:
    if not (names := plugin_terms(config)):
        return ""
    return (
        f"It reads terms that are not part of the package: {text(', '.join(names))}. Register them before you load it, "
        "and give commands that file with `tert --plugin FILE`. This repository holds no code."
    )


def _layout(config: PolicyConfig) -> str:
    rows = [
        [text(s.key), f"{s.start} to {s.start + s.size - 1}", text(s.name), str(s.scale), text(s.meaning)]
        for s in observation_layout(config)
    ]
    chosen = "" if config.indices is None else f"\n\nThe network reads only the indices {text(config.indices)}."
    return _table(["Key", "Indices", "Quantity", "Multiplied by", "Meaning"], rows) + chosen


def _action(config: PolicyConfig) -> list[str]:
    low, high = config.bounds()
    bounds = f"Its shape is {low.shape}, and its values lie from {low.min():g} to {high.max():g}."
    if not (facts := control_facts(config)):
        return ["## Action", bounds]
    control = (
        "At {control_hz} Hz, each joint's target becomes its default angle plus {action_scale} times its "
        "action, for a PD controller with kp {kp:g} and kd {kd:g}."
    )
    pose = ["Default, rad", *(f"{angle:g}" for angle in facts["default_pose"])]
    return ["## Action", f"{bounds} {control.format_map(facts)}", _table(["Joint", *facts["joint_names"]], [pose])]


def _limits(config: PolicyConfig) -> list[str]:
    if not config.drives_a1:
        return ["The scores hold for that environment alone."]
    limits = ["The scores come from a simulator. They say nothing of safety on a real robot."]
    if config.command_range is not None:
        names = ("m/s forward", "m/s sideways", "rad/s of yaw")
        spans = (f"{low:g} to {high:g} {name}" for (low, high), name in zip(config.command_range, names, strict=True))
        limits.append(f"It was trained on commands of {', '.join(spans)}.")
    if privileged := [key for key in config.observation if key != "proprio"]:
        limits.append(f"It reads {text(', '.join(privileged))}, which an A1's own sensors do not give.")
    if unmeasured := _unmeasured(config):
        limits.append(f"It reads the {text(', '.join(unmeasured).replace('_', ' '))}, which hardware must estimate.")
    return limits


def _unmeasured(config: PolicyConfig) -> list[str]:
    """The terms of `proprio` that reach the actor, though a real A1 lacks them."""
    if config.architecture["kind"] == "rolldrop" or config.env_options.get("measured_only"):
        return []
    spans = [span for span in observation_layout(config) for _ in range(span.size)]
    read = spans if config.indices is None else [spans[index] for index in config.indices]
    return list(dict.fromkeys(span.name for span in read if span.key == "proprio" and not span.measured))
