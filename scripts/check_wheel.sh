#!/usr/bin/env bash
# Install a wheel in an empty environment, and use its policies from outside the clone.
set -euo pipefail
wheel=$(realpath "$1")
constraints=$(realpath "$(dirname "$0")/../constraints.txt")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"${PYTHON:-python3}" -m venv env
env/bin/python -m pip install --quiet --no-compile --constraint "$constraints" "$wheel"
env/bin/python -I -m tert_zoo list
env/bin/tert play tert-a1 --no-window | grep "crossed the tile"
