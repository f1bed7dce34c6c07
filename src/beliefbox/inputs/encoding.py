"""The choices behind a table's preprocessing."""

from typing import Literal

from pydantic import model_validator

from beliefbox.core.settings import Settings


class Encoding(Settings):
    scaling: Literal["auto", "minmax", "standard", "global", "none"] = "auto"
    visible_units: Literal["auto", "binary", "gaussian"] = "auto"
    categories: Literal["one-hot", "ordinal"] = "one-hot"
    log_skewed: bool = True

    @model_validator(mode="after")
    def _suits_the_units(self) -> "Encoding":
        if self.scaling == "standard" and self.visible_units == "binary":
            raise ValueError(
                "standard scaling leaves [0, 1], which binary visible units need. "
                "Use scaling: minmax or visible_units: gaussian"
            )
        return self
