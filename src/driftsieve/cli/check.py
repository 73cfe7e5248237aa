"""`driftsieve check`."""

from typer import Exit

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, print_json, print_table

SHOWN_CLASSES = 8


def check(
    folder: opt.Readable,
    data: opt.Data,
    as_json: opt.AsJson = False,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
) -> None:
    """Judge rows without labels against those learnt lately. The status is 1 if there is an alert."""
    with opt.open_source(data, decimal) as source:
        result = opt.open_service(folder, device).check(source, opt.reading(encoder, decimal, types))
    alerts, expected = result["alerts"], result["expected_accuracy"]
    if as_json:
        print_json(result)
    else:
        shares = sorted(result["predictions"].items(), key=lambda item: -item[1])[:SHOWN_CLASSES]
        unknown = "withheld, since the inputs have changed" if alerts else "not known until a second batch is learnt"
        lines = [
            ("rows", f"{result['rows']:,}"),
            ("predictions", ", ".join(f"{label} {share:.0%}" for label, share in shares)),
            ("expected accuracy", unknown if expected is None else f"{expected:.1%}"),
        ]
        print_table(None, lines)
        print(f"\n{count(len(alerts), 'alert')}:" if alerts else "\nNo alerts.")
        if alerts:
            print_table(None, ([alert["kind"], alert["message"]] for alert in alerts))
    if alerts:
        raise Exit(1)
