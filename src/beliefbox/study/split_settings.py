"""How a study's rows are split, weighted and encoded."""

from typing import Annotated, Literal

from pydantic import Field

from beliefbox.core.settings import Finite, Positive, Seed, Settings, Share
from beliefbox.inputs.encoding import Encoding

Fraction = Annotated[Finite, Field(gt=0, lt=1)]


class UsualClassSettings(Settings):
    name: str = Field(description="The class, such as `normal`.")
    share: Fraction = Field(0.99, description="The share of its training rows that count as usual.")


class SplitSettings(Encoding):
    seed: Seed = Field(0, description="Seeds the split.")
    fraction: Annotated[Finite, Field(gt=0, le=1)] = Field(
        1.0,
        description="The share of each class to use, test rows aside. A class keeps at least 10 "
        "rows if it has them.",
    )
    validation_fraction: Share = Field(
        0.1, description="The share of the training rows that is held out to choose an epoch."
    )
    test_fraction: Fraction = Field(
        0.2, description="The share of the rows to test on, unless the data has its own test set."
    )
    folds: Annotated[int, Field(ge=2, le=100)] | None = Field(
        None,
        description="Cross-validate with this many folds, in place of one test split. With `time` "
        "there is one more period than folds, and each is tested after training on those before.",
    )
    tuned: bool = Field(
        False,
        description="With `folds`, leave the first fold's validation rows out of the test rows, "
        "since a sweep chose settings on them.",
    )
    validation_per_seed: bool = Field(
        False, description="Each seed draws its own validation rows. The test rows stay the same."
    )
    identical_rows: Literal["together", "apart"] = Field(
        "together",
        description="`apart` lets copies of a row fall on both sides of a split, for a table of "
        "few patterns that are separate observations.",
    )
    class_weights: Literal["none", "balanced"] = Field(
        "none", description="`balanced` gives every class the same total weight in the loss."
    )
    class_factors: dict[str, Positive] = Field(
        {}, description="Multiplies the weights of the classes that it names, as in `{r2l: 10}`."
    )
    target_bins: int = Field(
        64, ge=16, le=1_000, description="In regression, the bins that the target is cut into."
    )
    usual_class: UsualClassSettings | None = Field(
        None, description="Keep one class for rows like its own training rows."
    )
    refit: bool = Field(
        False,
        description="Train on the validation rows too, and keep the last epoch. Use it once the "
        "settings are chosen, since their scores are then training scores and sweeps are refused.",
    )
