"""Frozen, validated options."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from driftsieve.core.errors import InputError, alternatives, quote


class Config(BaseModel):
    """Base of every set of options. A field's docstring is its documentation."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], owner: str) -> Self:
        """Validate `values`, which may be the strings of a command line."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ")
            if not problem["loc"]:
                raise InputError(f"{owner}: {reason}.") from None
            name = str(problem["loc"][0])
            if problem["type"] == "extra_forbidden":
                raise InputError(
                    f"{owner} has no option {quote(name)}. {alternatives(name, cls.model_fields)}"
                ) from None
            raise InputError(f"{owner}: {name} cannot be {quote(problem['input'])}. {reason}.") from None
