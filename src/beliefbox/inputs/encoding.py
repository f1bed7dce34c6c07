"""The choices behind a table's preprocessing."""

from typing import Literal

from pydantic import Field, model_validator

from beliefbox.core.settings import Positive, Settings

#: More columns than this are mostly pixels or spectra, which share a scale and need no bins.
WIDE_COLUMNS = 200


class Encoding(Settings):
    scaling: Literal["auto", "minmax", "standard", "centred", "global", "ink", "none"] = Field(
        "auto",
        description="How the columns of numbers are scaled. `centred` is the distance from the "
        "mean over the range, and `global` takes one range for all columns. So does `ink`, "
        "which puts 0 at the commoner end, so that black on white is as white on black.",
    )
    visible_units: Literal["auto", "binary", "gaussian"] = Field(
        "auto", description="The kind of the first RBM's input units."
    )
    categories: Literal["one-hot", "softmax", "ordinal"] = Field(
        "one-hot",
        description="How a text column is encoded. `softmax` is one-hot, and makes the RBM treat "
        "the column as one unit. `ordinal` codes it as one number.",
    )
    ramps: int = Field(
        0,
        ge=0,
        le=64,
        description="The most quantile bins in the piecewise-linear encoding of a column of "
        "numbers. Each is a further input.",
    )
    ramp_height: Positive = Field(
        1.0,
        description="How far each of those inputs rises. A low one makes a network learn smooth "
        "rules first, and steps only where the rows demand them.",
    )
    cut_points: int = Field(
        0,
        ge=0,
        le=255,
        description="The most splits of a decision tree on the labelled rows. Each puts a sharp "
        "step into its column's piecewise-linear encoding.",
    )
    bins: int = Field(
        0,
        ge=0,
        le=256,
        description="About how many bins a column of numbers has when the network predicts it. "
        "With bins, each column has an input that says if it is missing. With 0, a missing "
        f"number becomes the median, and has such an input only in over {WIDE_COLUMNS} columns.",
    )
    log_skewed: bool = Field(
        True, description="Put long-tailed columns on a log scale before scaling by column."
    )

    @model_validator(mode="after")
    def _suits_the_units(self) -> "Encoding":
        if self.scaling in ("standard", "centred") and self.visible_units == "binary":
            raise ValueError(
                f"{self.scaling} scaling leaves [0, 1], which binary visible units need. "
                "Use scaling: minmax or visible_units: gaussian"
            )
        return self
