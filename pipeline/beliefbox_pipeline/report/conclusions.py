"""What an experiment found, in sentences, for the terminal and the page alike."""

from beliefbox_pipeline.report.judgement import scored_name
from beliefbox_pipeline.report.marks import starts_kept
from beliefbox_pipeline.report.roster import Roster
from beliefbox_pipeline.report.summary import gap_to_pick
from beliefbox_pipeline.report.words import (
    as_score,
    listed,
    score_and_margin,
    seed_count,
    spelt_out,
)
from beliefbox_pipeline.stored.results import BASELINES, MAJORITY, Results


def model_path(results: Results) -> str:
    """Within the workspace."""
    if results.details.get("handover"):
        return f"models/{results.name}.safetensors"
    return f"artifacts/{results.name}/{results.best[0]}/{results.best_draw.stem}.safetensors"


def pick_score(results: Results) -> str:
    return score_and_margin(results.entrants[results.best[0]], scored_name(results.metrics))


def about_the_model(results: Results) -> list[str]:
    """What the file is, and how the pick's score bears on it."""
    (best, seed), name, lines = results.best, scored_name(results.metrics), []
    seeds = results.entrants[best]["seeds"]
    if results.details.get("handover"):
        lines.append(
            "The model was trained again on all labelled rows outside any separate test set."
        )
    elif "folds" in results.metrics:
        lines.append(f"The model is the first fold's, of seed {seed}. The score is over all folds.")
    elif len(seeds) > 1:
        which = "first" if results.details["refit"] else "best on the validation rows"
        lines.append(
            f"The model is seed {seed}, the {which} of {len(seeds)}. Its own "
            f"{spelt_out(name)} is {as_score(seeds[str(seed)][name], name)}."
        )
    if kept := starts_kept(results.entrants[best]):
        lines.append(f"The pick kept its start in {kept} of {seed_count(len(seeds))}.")
    if results.details.get("decides_by_costs"):
        lines.append("Every classifier answers with the class of least expected cost.")
    return lines


def why_the_pick(results: Results) -> list[str]:
    """With any tie on the validation rows, and what broke it."""
    roster, methods, best = Roster(results.metrics), results.metrics["methods"], results.best[0]
    name, pick = f"validation_{results.metrics['metric']}", roster.name(best)
    words, own = spelt_out(name), methods[best][name]
    usual = results.details["best"].get("usual")
    refit = ["With data.refit the validation rows were trained on, so they cannot choose."]
    refit *= results.details["refit"]
    if len(methods) == 1:
        return [f"The pick is {pick}, the only method."]
    if usual == best and refit:
        return [f"The pick is {pick}, the reference.", *refit]
    rivals = {key: each for key, each in methods.items() if key != best}
    if usual == best:
        lines = [f"The pick is {pick}: no other method clearly beats it on {words}."]
        least = min(each[name] for each in rivals.values())
        if least <= own:
            leaders = listed([roster.name(k) for k, each in rivals.items() if each[name] == least])
            lines.append(
                f"There its {as_score(own, name)} is tied with the {as_score(least, name)} of "
                f"{leaders}, and a tie goes to {pick} as the reference."
            )
        return lines
    reason = f": it clearly beats {roster.name(usual)} on" if usual else ", by"
    lines = [f"The pick is {pick}{reason} {words}."]
    own_loss = methods[best]["validation_log_loss"]
    level = {k: each["validation_log_loss"] for k, each in rivals.items() if each[name] == own}
    for keys, rule in (
        ([k for k in level if level[k] > own_loss], "its lower validation log loss broke the tie"),
        ([k for k in level if level[k] == own_loss], "the first in the table took the tie"),
    ):
        if keys:
            others = listed([roster.name(key) for key in keys])
            lines.append(f"It is level with {others} at {as_score(own, name)}, and {rule}.")
    return lines + refit


def against_baselines(results: Results) -> list[str]:
    """In the words of the table's verdicts. Those that are better have `beaten_by`."""
    compared, lines = results.details.get("against_best", {}), []
    verdicts = {key: compared[key]["verdict"] for key in BASELINES if key in compared}
    if (majority := verdicts.pop(MAJORITY, None)) in ("tied", "worse"):
        clearly = "clearly" if majority == "worse" else "not clearly"
        lines.append(f"The pick is {clearly} better than always predicting the majority class.")
    for verdict, relation in (("tied", "tied with"), ("worse", "worse than")):
        if names := [BASELINES[key] for key in verdicts if verdicts[key] == verdict]:
            verb = "is" if len(names) == 1 else "are"
            lines.append(f"{listed(names)} {verb} {relation} the pick.")
    return lines


def better_baselines(results: Results) -> list[str]:
    """Those that clearly beat the pick on the test rows, the best first."""
    compared = results.details.get("against_best", {})
    keys = [key for key in BASELINES if compared.get(key, {}).get("verdict") == "better"]
    return sorted(keys, key=lambda key: compared[key]["value"])


def beaten_by(results: Results) -> list[str]:
    """What must stand next to the model's path, since the pipeline hands over only a DBN."""
    if not (keys := better_baselines(results)):
        return []
    name = scored_name(results.metrics)
    theirs, own = (as_score(results.entrants[k][name], name) for k in (keys[0], results.best[0]))
    others = listed([BASELINES[key] for key in keys[1:]])
    return [
        f"{BASELINES[keys[0]]} is clearly better than this model: its {spelt_out(name)} is "
        f"{theirs} against {own} ({gap_to_pick(results, keys[0])})."
        + (f" So {'is' if len(keys) == 2 else 'are'} {others}." if others else "")
        + " Beliefbox saves only the DBN."
    ]


def against_methods(results: Results) -> list[str]:
    if not results.tested:
        return ["The test rows were not scored (score_test: false)."]
    roster, compared, lines = Roster(results.metrics), results.details["against_best"], []
    others = [key for key in compared if key not in BASELINES]
    for verdict in ("better", "worse"):
        if names := [roster.name(key) for key in others if compared[key]["verdict"] == verdict]:
            verb = "is" if len(names) == 1 else "are"
            lines.append(f"On the test rows {listed(names)} {verb} {verdict} than the pick.")
    if tied := [key for key in others if compared[key]["verdict"] == "tied"]:
        who = listed([roster.name(key) for key in tied])
        if len(tied) > 2:
            share = "all" if len(tied) == len(others) else f"{len(tied)} of the"
            who = f"{share} {len(others)} other methods"
        lines.append(
            f"The pick is tied with {who}: {results.metrics['test_rows']:,} test rows and "
            f"{seed_count(len(results.details['seeds']))} cannot tell them apart."
        )
    return lines
