"""The Transformer, with random weights: what it sees, and that stepping equals the training pass."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import tert_zoo
from tert_zoo.policies import Policy, PolicyConfig
from tert_zoo.train.imitation import ImitationSettings

MODES = ["stream", "window"]


def make(mode, seed=0, **sizes):
    torch.manual_seed(seed)
    architecture = {"kind": "gpt", **ImitationSettings(mode=mode, **{"width": 32} | sizes).sizes()}
    policy = Policy(PolicyConfig(architecture, {"proprio": 48}, stochastic=False)).eval()
    for block in policy.network.blocks:  # sharp attention, so that a wrong position or mask shows
        block.query_key_value.weight.data *= 3
    return policy


def observations(count, steps, seed=0):
    return np.random.default_rng(seed).normal(size=(count, steps, 48)).astype(np.float32)


def step_through(policy, seen, starts=None, state=None):
    actions = []
    for step in range(seen.shape[1]):
        action, state = policy.predict(seen[:, step], state, None if starts is None else starts[:, step])
        actions.append(action)
    return np.stack(actions, axis=1), state


def training_pass(policy, seen, actions):
    """One episode's actions, each from a forward pass over all that the model may see of it."""
    inputs = torch.tensor(seen), torch.tensor(np.roll(actions, 1, axis=0))

    def forward(start, end):
        with torch.no_grad():
            return policy.network(*(x[None, start:end] for x in inputs), torch.arange(end - start)[None])[0].numpy()

    if policy.network.mode == "stream":
        return forward(0, len(seen))
    return np.array([forward(max(end - policy.network.context, 0), end)[-1] for end in range(1, len(seen) + 1)])


@pytest.mark.parametrize("mode", MODES)
def test_stepping_the_full_model_equals_the_training_pass(mode):
    policy, seen = make(mode, width=256), observations(1, 70)
    actions, _ = step_through(policy, seen)
    np.testing.assert_allclose(actions[0], training_pass(policy, seen[0], actions[0]), atol=1e-4)
    assert 2.3e6 < sum(weight.numel() for weight in policy.parameters()) < 2.5e6


@pytest.mark.parametrize("mode", MODES)
@settings(max_examples=15, deadline=None, derandomize=True)
@given(context=st.integers(1, 6), resets=st.sets(st.tuples(st.integers(0, 2), st.integers(1, 29)), max_size=8))
def test_a_reset_row_is_fresh_and_the_others_go_on(mode, context, resets):
    policy, seen, starts = make(mode, context=context), observations(3, 30), np.zeros((3, 30), dtype=bool)
    for row, step in resets:
        starts[row, step] = True
    actions, _ = step_through(policy, seen, starts)
    for row in range(3):
        for episode in np.split(np.arange(30), np.flatnonzero(starts[row])):
            expected = training_pass(policy, seen[row, episode], actions[row, episode])
            np.testing.assert_allclose(actions[row, episode], expected, atol=1e-4)


@pytest.mark.parametrize("mode", MODES)
def test_episodes_that_share_a_training_sequence_do_not_see_each_other(mode):
    network, seen, previous = make(mode).network, torch.tensor(observations(1, 20)), torch.randn(1, 20, 12)
    together = network(seen, previous, torch.tensor([[*range(8), *range(12)]]))
    previous[:, 8] = 3  # the action that ended the first episode
    torch.testing.assert_close(together[:, 8:], network(seen[:, 8:], previous[:, 8:], torch.arange(12)[None]))


@pytest.mark.parametrize("steps", [180_000, 10_240 * 10**8 - 30])
def test_the_stream_is_as_exact_after_an_hour_and_while_its_clock_wraps(steps):
    policy, seen = make("stream"), observations(1, 70)
    _, state = step_through(policy, observations(1, 3, seed=1))
    state.memory["clock"] = torch.tensor(2 * steps)
    actions, _ = step_through(policy, seen, np.arange(70)[None] == 0, state)
    np.testing.assert_allclose(actions[0], training_pass(policy, seen[0], actions[0]), atol=1e-5)


def test_a_long_episode_ends_as_its_last_steps_alone_would():
    policy, seen = make("stream"), observations(1, 1100)  # the rotations repeat every 512 steps
    actions, _ = step_through(policy, seen)
    np.testing.assert_allclose(actions[0, -1], training_pass(policy, seen[0, -58:], actions[0, -58:])[-1], atol=1e-5)


@pytest.mark.parametrize(("mode", "context", "sight"), [("stream", 20, 58), ("window", 20, 20), ("stream", 1, 1)])
def test_how_far_back_it_sees(mode, context, sight):
    length = ImitationSettings(mode=mode, context=context).sequence_steps()
    assert length > sight if mode == "stream" else length == sight
    seen, previous = torch.randn(1, length, 48, requires_grad=True), torch.randn(1, length, 12, requires_grad=True)
    make(mode, context=context).network(seen, previous, torch.arange(length)[None])[0, -1].sum().backward()
    assert seen.grad[0].any(dim=1).tolist() == [False] * (length - sight) + [True] * sight
    assert previous.grad[0].any(dim=1).sum() == sight - 1


@pytest.mark.parametrize("mode", MODES)
def test_dropout_acts_in_training_and_never_in_predict(mode):
    policy, seen = make(mode).train(), observations(2, 5)
    inputs = torch.tensor(seen), torch.zeros(2, 5, 12), torch.arange(5).expand(2, 5)
    assert not torch.equal(policy.network(*inputs), policy.network(*inputs))
    np.testing.assert_array_equal(step_through(policy, seen)[0], step_through(policy, seen)[0])


def test_the_cache_is_updated_in_place_and_a_copy_branches():
    policy, seen = make("stream"), observations(2, 9)
    _, state = step_through(policy, seen[:, :5])
    branch, keys = copy.deepcopy(state), state.memory["keys_0"].data_ptr()
    actions, state = step_through(policy, seen[:, 5:], state=state)
    assert state.memory["keys_0"].data_ptr() == keys
    np.testing.assert_array_equal(step_through(policy, seen[:, 5:], state=branch)[0], actions)


def test_changing_a_returned_action_leaves_the_history_alone():
    policy, seen = make("stream"), observations(1, 2)
    action, state = policy.predict(seen[0, 0])
    action *= 0
    np.testing.assert_array_equal(policy.predict(seen[0, 1], state)[0], step_through(policy, seen)[0][0, 1])


@pytest.mark.parametrize("mode", MODES)
def test_a_wrong_state_is_refused_and_stays_usable(mode):
    policy, seen = make(mode), observations(3, 2)
    _, state = policy.predict(seen[:, 0])
    with pytest.raises(ValueError, match="did not come from this policy"):
        make(mode, seed=1).predict(seen[:, 1], state)
    with pytest.raises(ValueError, match="a tuple, did not come from this policy"):
        policy.predict(seen[:, 1], (np.zeros(3),))
    with pytest.raises(ValueError, match="history of 3 environments, and the observation is of 1"):
        policy.predict(seen[0, 1], state)
    with pytest.raises(ValueError, match=r"episode_start has shape \(2,\); it must be \(3,\)"):
        policy.predict(seen[:, 1], state, np.ones(2))
    np.testing.assert_array_equal(policy.predict(seen[:, 1], state)[0], step_through(policy, seen)[0][:, 1])


@pytest.mark.parametrize("mode", MODES)
def test_it_saves_whole_or_in_half_precision(mode, tmp_path):
    policy, seen = make(mode), observations(2, 25)
    policy.network.observation_mean += 0.123456
    for half, tolerance in ((False, 0), (True, 0.02)):
        policy.save(tmp_path / str(half), half)
        loaded = tert_zoo.load(tmp_path / str(half))
        np.testing.assert_allclose(step_through(loaded, seen)[0], step_through(policy, seen)[0], atol=tolerance)
        assert torch.equal(loaded.network.observation_mean, policy.network.observation_mean)
    whole, halved = ((tmp_path / name / "model.safetensors").stat().st_size for name in ("False", "True"))
    assert halved < 0.6 * whole
