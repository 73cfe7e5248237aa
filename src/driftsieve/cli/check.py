"""`driftsieve check`."""

from typer import Exit

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import count, print_json, print_table
from driftsieve.core.progress import progress

SHOWN_CLASSES = 8


def check(
    folder: opt.Folder,
    data: opt.Data,
    as_json: opt.AsJson = False,
    types: opt.Types = None,
    decimal: opt.Decimal = None,
    encoder: opt.Encoder = None,
    device: opt.Device = "cpu",
) -> None:
    """Judge rows without labels against those learnt lately. The status is 1 if there is an alert."""
    from driftsieve.model.checking import check_tables
    from driftsieve.model.feeding import tables_of

    model = opt.open_service(folder, device).snapshot(opt.reading(encoder, decimal, types))
    with (
        opt.open_source(data, model.encoder.kinds, decimal) as source,
        progress(f"Checking {source.name}") as advance,
    ):
        source.with_labels = False
        result = check_tables(model, tables_of(model, source, advance))
    alerts, expected = result["alerts"], result["expected_accuracy"]
    if as_json:
        print_json(result)
    else:
        shares = sorted(result["predictions"].items(), key=lambda item: -item[1])[:SHOWN_CLASSES]
        is_new = not model.monitor.arrivals.labels.size
        unknown = "not known until a second batch is learnt" if is_new else "withheld, since the inputs have changed"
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
