"""Print the lowest version that pyproject.toml allows of each dependency, as pip constraints."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["jobqueue"]:
    print(requirement.replace(">=", "=="))
