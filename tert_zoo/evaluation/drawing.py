"""What the report and the live page draw alike."""

import numpy as np

from tert_gym.robot import LEGS

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # told apart with any colour vision


def footfall_svg(contacts: np.ndarray, colour: str) -> str:
    """From (steps, 4) booleans: a bar wherever a foot is on the ground."""
    parts, per_step = [], 270 / max(len(contacts), 1)
    for row, (leg, down) in enumerate(zip(LEGS, np.transpose(contacts), strict=True)):
        top = 14 * row
        parts.append(f'<text y="{top + 10}" font-size="10" fill="currentColor">{leg}</text>')
        parts.append(f'<rect x="24" y="{top}" width="270" height="11" fill="#8882"/>')
        for start, end in np.flatnonzero(np.diff(down, prepend=False, append=False)).reshape(-1, 2).tolist():
            place = f'x="{24 + start * per_step:.1f}" y="{top}" width="{(end - start) * per_step:.1f}"'
            parts.append(f'<rect {place} height="11" fill="{colour}"/>')
    return f'<svg viewBox="0 0 296 54" width="100%" role="img" aria-label="Footfalls">{"".join(parts)}</svg>'
