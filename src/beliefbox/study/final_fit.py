"""The final model: one entry, trained on every row, and calibrated by a second fit on most."""

from dataclasses import dataclass, replace

from beliefbox.core.data import Parameters
from beliefbox.study.entries import is_stack
from beliefbox.study.jobs import Job
from beliefbox.study.settings import Study
from beliefbox.study.splits import Split
from beliefbox.trained.calibration import held_out_evidence
from beliefbox.trained.model import Model


@dataclass(frozen=True)
class FinalFit:
    #: The last job on all the rows. It leads to the others through its `start`.
    final: Job
    #: The last job of those that have rows to calibrate on, if any has.
    calibration: Job | None

    @classmethod
    def of(
        cls, study: Study, entry: str, seed: int, whole: Split, held: Split | None
    ) -> "FinalFit":
        """The calibration fit on `held` shares the pretraining, which reads no label."""
        # Its held-out rows must not choose an epoch, since the final model has none that could.
        last_epoch = study.model_copy(
            update={"data": study.data.model_copy(update={"refit": True})}
        )
        final = calibration = None
        for each in map(study.entry, study.lineage(entry)):
            final = Job(study, each, seed, whole, final)
            if held and not is_stack(each.name):
                calibration = Job(last_epoch, each, seed, held, calibration)
            else:
                calibration = final
        assert final is not None
        has_rows = held or (study.calibrate and len(whole.data.validation_labels))
        return cls(final, calibration if has_rows else None)

    def model(self, final: Model, calibrated: Model | None, profile: Parameters) -> Model:
        """From the two jobs' models. It keeps the held-out probabilities, for thresholds."""
        evidence = profile | (final.evidence or {})
        if self.calibration and calibrated:
            data, final = self.calibration.split.data, replace(final, decision=calibrated.decision)
            logs = final.decision.calibrated(calibrated.log_probabilities(data.validation_inputs))
            evidence |= held_out_evidence(logs, data.validation_labels)
        return replace(final, evidence=evidence)
