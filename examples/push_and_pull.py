"""Publish a policy in a private repository on the Hugging Face Hub, and load it back. Run `hf auth login` first.

python examples/push_and_pull.py POLICY YOUR-NAME/REPO
"""

import sys

import tert_zoo

source, repo = sys.argv[1:]
published = tert_zoo.push(source, repo, description="My first walking robot.")
(pinned,) = published.ids  # owner/repo@commit
policy = tert_zoo.load(pinned)
print(f"{pinned} crosses {policy.config.scores['all']['crossed']:.1%}; its card is at {published.url}")
