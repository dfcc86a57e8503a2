"""`tert export` and `tert push`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tert_zoo import zoo
from tert_zoo.cli.options import PolicyName, path_option
from tert_zoo.cli.output import progress_bar
from tert_zoo.files import check_unused
from tert_zoo.settings import parse_assignments

PolicyOptions = Annotated[
    list[str] | None,
    Option("--env", metavar="NAME=VALUE", help="Override one of the policy's env_options, such as kp. Repeatable."),
]


def export_command(
    policy: PolicyName,
    out: Annotated[Path | None, path_option("The file to write or replace. Default: a new NAME.onnx here.")] = None,
    env: PolicyOptions = None,
) -> None:
    """Write a policy as one ONNX file, which runs without this package or torch."""
    from tert_zoo.interop.export import export_onnx

    loaded = zoo.load(policy, env_options=parse_assignments(env or []))
    if out is None:
        name = Path(policy).resolve().name if Path(policy).exists() else re.split("[/:]", policy.split("@")[0])[-1]
        out = check_unused(Path(f"{name.removesuffix('.pt').removesuffix('.pth')}.onnx"))
    export_onnx(loaded, out)
    print(f"Wrote {out}")


def push_command(
    policy: Annotated[str, Argument(metavar="POLICY", help="Any policy that `tert eval` takes, or all for the zoo.")],
    repo: Annotated[str, Argument(metavar="OWNER/REPO", help="Add :SUBFOLDER to keep several policies in one.")],
    public: Annotated[bool, Option("--public", help="Make a new repository public. It is private otherwise.")] = False,
    description: Annotated[str, Option(help="Plain text for the top of the card.")] = "",
    license: Annotated[str | None, Option(help="One of the Hub's ids, such as mit.")] = None,
    episodes: Annotated[int | None, Option(help="Of the card's test, for each terrain and level. Default: 20.")] = None,
    env_id: Annotated[str | None, Option(help="Where to score a policy that is not for the A1.")] = None,
    replay: Annotated[bool, Option(help="Record a video, where rendering works.")] = True,
    env: PolicyOptions = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Write the repository's files, and send nothing.")] = False,
    out: Annotated[Path | None, path_option("The dry run's folder. Default: runs/hub/REPO.")] = None,
) -> None:
    """Publish a policy on the Hugging Face Hub, with a model card."""
    from tert_zoo.hub.publish import WHOLE_ZOO, push
    from tert_zoo.zoo.address import Address

    if out is not None and not dry_run:
        raise ValueError("--out belongs to --dry-run; nothing was sent")
    if env and policy == WHOLE_ZOO:
        raise ValueError("--env belongs to one policy, not to the whole zoo")
    source = zoo.load(policy, env_options=parse_assignments(env)) if env else policy
    folder = (out or Path("runs/hub", Address.parse(repo).repo.split("/")[1])) if dry_run else None
    with progress_bar("Preparing") as progress:
        published = push(
            source,
            repo,
            public=public,
            description=description,
            license=license,
            episodes=episodes,
            env_id=env_id,
            replay=replay,
            dry_run=folder,
            progress=progress,
        )
    if dry_run:
        print(f"Wrote {published.folder}, and sent nothing")
    else:
        print(
            f"Published {published.url}, which is {'private' if published.private else 'public'}. To load this commit:"
        )
        print("\n".join(published.ids))
