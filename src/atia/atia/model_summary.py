"""What the commands say of a model."""

from collections.abc import Iterable, Mapping

from rich.table import Table

from atia.terminal import console, listed, print_rows
from atia_labeler.learning.cards import Card
from atia_labeler.learning.store import Store


def print_card(headline: str, card: Card) -> None:
    training = card.training
    cut_short = training["steps"] < training["planned_steps"]
    rows = {
        "Frames": _counts(card.frames),
        "Labels": _counts(card.labels)
        + f"; {training['chosen']:,} boxes chosen for weak ones" * bool(training["chosen"]),
        "Training": f"{training['steps']:,} steps at {training['image_px']} px on the {training['device']}"
        + f", of {training['planned_steps']:,} planned; more --minutes would train it better" * cut_short,
        "Rehearsed": listed(training["rehearsed"]),
        "NOT kept": listed(training["faded"]),
        "Validation AP50": listed(f"{name} {100 * ap:.1f}" for name, ap in card.validation_ap50.items()),
    }
    console().print(f"{headline} in {card.seconds:,.0f} s.", style="bold", soft_wrap=True)
    print_rows((heading, text) for heading, text in rows.items() if text)


def print_verdict(number: int, card: Card) -> None:
    verdict = card.verdict
    assert verdict
    outcome = "has passed" if verdict.passed else "is refused"
    console().print(f"\nModel {number} {outcome}: {verdict.reason}.", style="bold", soft_wrap=True)
    rows = [
        (
            it.set,
            it.class_name,
            f"{it.objects:,}",
            it.figure,
            f"{100 * it.running:.1f}",
            f"{100 * it.candidate:.1f}",
            it.outcome,
        )
        for it in verdict.comparisons
    ]
    if rows:
        _print_table(
            ["Set", "Class", "Objects", "", "Running" if verdict.against else "Needed", "Candidate", ""], rows
        )


def print_models(store: Store) -> None:
    cards = {number: store.card(number) for number in store.numbers()}
    rows = [
        (
            str(number),
            f"{card.made:%Y-%m-%d %H:%M}",
            store.standing(number),
            card.verdict.reason if card.verdict else "",
        )
        for number, card in cards.items()
    ]
    if rows:
        _print_table(["Model", "Made", "", ""], rows)
    else:
        console().print(f"{store.folder} holds no models.", soft_wrap=True)


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _print_table(headings: list[str], rows: Iterable[Iterable[str]]) -> None:
    table = Table(*headings, box=None, padding=(0, 0, 0, 2), header_style="dim")
    for row in rows:
        table.add_row(*row)
    console().print(table)
