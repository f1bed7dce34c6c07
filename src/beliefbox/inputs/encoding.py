"""The choices behind a table's preprocessing."""

from typing import Literal

from pydantic import Field, model_validator

from beliefbox.core.settings import Settings


class Encoding(Settings):
    scaling: Literal["auto", "minmax", "standard", "centred", "global", "none"] = "auto"
    visible_units: Literal["auto", "binary", "gaussian"] = "auto"
    categories: Literal["one-hot", "softmax", "ordinal"] = "one-hot"
    #: The most that a column of numbers gets.
    ramps: int = Field(0, ge=0, le=64)
    log_skewed: bool = True

    @model_validator(mode="after")
    def _suits_the_units(self) -> "Encoding":
        if self.scaling in ("standard", "centred") and self.visible_units == "binary":
            raise ValueError(
                f"{self.scaling} scaling leaves [0, 1], which binary visible units need. "
                "Use scaling: minmax or visible_units: gaussian"
            )
        return self
