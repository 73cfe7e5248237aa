"""The metadata of driftsieve-skinny: that of driftsieve, with PyTorch moved from the dependencies to an extra."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

COPIED = ("classifiers", "keywords", "license", "requires-python", "scripts")
EXTRAS_WITH_TORCH = ("torch", "text", "vision")


class WithoutTorch(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        checkout = Path(self.root).parent
        full = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["project"]
        torch = [line for line in full["dependencies"] if Requirement(line).name == "torch"]
        extras = {
            extra: [line.replace(f"{full['name']}[", f"{metadata['name']}[") for line in lines]
            for extra, lines in full["optional-dependencies"].items()
        }
        metadata |= {field: full[field] for field in COPIED}
        metadata["description"] = f"{full['description']} (without PyTorch)"
        metadata["readme"] = {"content-type": "text/markdown", "text": (checkout / full["readme"]).read_text("utf-8")}
        metadata["dependencies"] = [line for line in full["dependencies"] if line not in torch]
        metadata["optional-dependencies"] = extras | {name: extras.get(name, []) + torch for name in EXTRAS_WITH_TORCH}
