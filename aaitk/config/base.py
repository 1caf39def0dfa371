"""What every group of settings has in common."""

import difflib
from collections.abc import Collection
from typing import Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, model_validator


def plain_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def unknown_key(key: object, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(plain_key(key), known, n=1, cutoff=0.5)
    listed = f"the keys are {', '.join(known)}" if known else "there are no keys to set"
    return f"unknown key '{key}'; " + (f"did you mean '{nearest[0]}'?" if nearest else listed)


class Settings(BaseModel):
    """Immutable settings. Keys and fixed choices ignore letter case; an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        matched = {}
        for key, value in given.items():
            name = plain_key(key)
            if name not in cls.model_fields:
                raise ValueError(unknown_key(key, cls.model_fields))
            annotation = cls.model_fields[name].annotation
            choices = get_args(annotation) if get_origin(annotation) is Literal else ()
            matched[name] = next((c for c in choices if str(c).lower() == str(value).lower()), value)
        return matched
