"""Run the standard test on a policy, and put it in the zoo with its scores: ship_policy.py FOLDER NAME"""

import sys
from dataclasses import asdict, replace

import tert_zoo
from tert_zoo.zoo import WEIGHTS

folder, name = sys.argv[1:]
policy = tert_zoo.load(folder)
scores = {terrain: asdict(row) for terrain, row in tert_zoo.evaluate(policy).items()}
policy.config = replace(policy.config, scores=scores)
policy.save(WEIGHTS / name)
print(f"Saved {WEIGHTS / name}: {scores['all']}")
