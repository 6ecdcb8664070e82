"""The ranges that settings may take, checked when a layer or a config is built."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    validate_call,
)

from squadxl.errors import SquadxlError, quote

Size = Annotated[int, Field(gt=0, strict=True)]
Count = Annotated[int, Field(ge=0, strict=True)]
Rate = Annotated[float, Field(ge=0, lt=1, strict=True)]
Chance = Annotated[float, Field(ge=0, le=1, strict=True)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
Share = Annotated[float, Field(gt=0, le=1, strict=True)]
UserPath = Annotated[Path, BeforeValidator(lambda value: Path(str(value)).expanduser())]

_Function = TypeVar("_Function", bound=Callable[..., object])


class Section(BaseModel):
    """A part of a config. It refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def expects(what: str) -> WrapValidator:
    """One plain demand, where pydantic would list a fault for each member of a union."""

    def validate(value: object, handler: Any) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"should be {what}") from None

    return WrapValidator(validate)


def checked(function: _Function) -> _Function:
    """Refuse arguments outside their annotated ranges."""
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)


def explain_range_error(error: ValidationError, prefix: str = "") -> SquadxlError:
    """Reword a refusal in terms of the config key that the user typed."""
    fault = error.errors()[0]
    key = ".".join(str(part) for part in (prefix, *fault["loc"]) if part != "")
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return SquadxlError(f"{key} is not a setting. Remove it; --cfg job lists the settings.")
    if fault["type"].startswith("missing"):
        return SquadxlError(f"{key} is not set. Give it a value.")
    demand = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return SquadxlError(f"{key}={quote(fault['input'])} is not allowed: it {demand}.")
