"""Turn a legged_gym rough-terrain A1 actor (235-512-256-128-12, as safetensors) into a policy folder.

python examples/import_reference_policy.py actor.safetensors runs/reference
tert eval runs/reference
"""

import sys

from safetensors.torch import load_file

from tert_zoo.policies import Policy, PolicyConfig

weights, folder = sys.argv[1:]
policy = Policy(
    PolicyConfig(
        architecture={"kind": "mlp", "hidden": [512, 256, 128]},
        observation={"proprio": 48, "height_scan": 187},
        env_options={"privileged": True, "kp": 20, "kd": 0.5, "action_limit": 100},
    )
)
policy.network.layers.load_state_dict(load_file(weights))
policy.save(folder)
print(f"Saved {folder}")
