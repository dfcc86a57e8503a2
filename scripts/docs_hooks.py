"""MkDocs hooks. The pages link to files of the repository, and these put those files in the site."""

import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    def add(name, content, inclusion=InclusionLevel.NOT_IN_NAV):
        files.append(File.generated(config, name, content=content, inclusion=inclusion))

    def read(path):
        return (ROOT / path).read_text(encoding="utf-8")

    home = read("README.md").replace("](docs/", "](").replace("](CHANGELOG.md)", "](changelog.md)")
    add("index.md", home.replace("](LICENSE)", "](licence.md)"))
    add("changelog.md", read("CHANGELOG.md").replace("](docs/", "]("))
    add("licence.md", f"# Licence\n\n```\n{read('LICENSE')}```\n")
    for path in sorted((ROOT / "examples").glob("*.py")):
        add(f"examples/{path.stem}.md", f"# `{path.name}`\n\n```python\n{read(path)}```\n")
    add("examples/tour.ipynb", read("examples/tour.ipynb"))
    return files


def on_page_markdown(markdown, **page):
    markdown = markdown.replace("](../examples/tour.ipynb)", "](examples/tour.ipynb)")
    return re.sub(r"\]\((?:\.\./)?examples/(\w+)\.py\)", r"](examples/\1.md)", markdown)
