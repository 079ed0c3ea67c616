"""The settings as a Dagster resource."""

from typing import Any

import dagster as dg
from pydantic import Field

from groundlens_ops.config import Settings


class GroundlensResource(dg.ConfigurableResource[Settings]):
    """Gives a step the `Settings`. The file is read when the step starts."""

    # It has no default. Run config that left it out would silently read another file.
    config: str = Field(description="The settings file.")
    overrides: dict[str, Any] = Field(
        default_factory=dict,
        description="Laid out as in that file. The UI shows them, so write a password as ${NAME}.",
    )

    def create_resource(self, context: dg.InitResourceContext) -> Settings:
        return Settings.load(self.config, **self.overrides)
