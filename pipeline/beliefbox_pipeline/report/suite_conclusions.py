"""What a suite found, in sentences, for the terminal and the page alike."""

from collections import Counter

from beliefbox_pipeline.report.roster import Metrics, Roster
from beliefbox_pipeline.report.suite_tables import ranked_rows, row_verdict
from beliefbox_pipeline.report.words import listed, spelt_out


def bears_on_claims(metrics: Metrics) -> bool:
    return any(each["evidence"] for each in metrics["verdicts"].values())


def verdict_counts(metrics: Metrics) -> str:
    counts = Counter(each["verdict"] for each in metrics["verdicts"].values())
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def against_the_reference(metrics: Metrics) -> list[str]:
    """In the words of the table's verdicts."""
    roster, lines = Roster(metrics), []
    for verdict, relation in {
        "better": "Better than",
        "worse": "Worse than",
        "no difference that matters": "No difference that matters from",
        "tied": "Tied with",
    }.items():
        keys = [key for key in ranked_rows(metrics) if row_verdict(metrics, key) == verdict]
        if keys:
            names = listed([roster.name(key) for key in keys], most=6)
            lines.append(f"{relation} {roster.name(roster.reference)}: {names}.")
    return lines


def how_to_read_ratios(metrics: Metrics) -> str:
    return (
        f"A ratio is a method's test {spelt_out(metrics['metric'])} over the reference's, as a "
        "geometric mean over the tables, and below 1 is better. Its 95% interval is in brackets. "
        f"Wins/ties/losses count tables. "
        f"A difference under {100 * metrics['margin']:g}% does not matter."
    )
