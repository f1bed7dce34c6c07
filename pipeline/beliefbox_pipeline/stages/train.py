"""The stages that train. Under DVC, the training server does their work."""

from contextlib import closing

from beliefbox_pipeline.jobs.link import Link
from beliefbox_pipeline.study.workspace import Workspace


def ask_trainer(workspace: Workspace, verb: str, *words: str, trains: bool = True) -> None:
    """Call a method of `Trainer`. What trains nothing is not worth starting a server for."""
    if (link := Link.find(workspace)) and (trains or link.is_up):
        link.ask(verb, *words)
        return
    from beliefbox_pipeline.stages.trainer import Trainer

    with closing(Trainer(workspace, arguments=[])) as trainer:
        getattr(trainer, verb)(*words)
