"""Put a policy in the zoo, with the standard test's scores of the file as it ships."""

import argparse
import tempfile
from dataclasses import asdict, replace

import tert_zoo
from tert_zoo.evaluation.standard import STANDARD_EPISODES
from tert_zoo.files import json_bytes, read_json_object, write_atomically
from tert_zoo.zoo.index import INDEX, WEIGHTS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("name")
parser.add_argument("--half", action="store_true", help="store the weights in half precision")
parser.add_argument("--episodes", type=int, default=STANDARD_EPISODES, help="for each terrain and level")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as rounded:
    tert_zoo.load(arguments.folder).save(rounded, arguments.half)
    policy = tert_zoo.load(rounded)
scores = {terrain: asdict(row) for terrain, row in tert_zoo.evaluate(policy, episodes=arguments.episodes).items()}
policy.config = replace(policy.config, scores=scores)
policy.save(WEIGHTS / arguments.name, arguments.half)
write_atomically(INDEX, json_bytes(dict(sorted((read_json_object(INDEX) | {arguments.name: "wheel"}).items()))))
print(f"Saved {WEIGHTS / arguments.name}: {scores['all']}")
