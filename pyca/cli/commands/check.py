from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DryRunOption, JsonOption, StateDirOption


@app.command()
def check(
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Read the plan back in plain words, with what an edit will change. It is offline."""
    import time
    from dataclasses import asdict

    from pyca.cli.context import required_config, state_paths
    from pyca.cli.views.output import print_json
    from pyca.ledger.files import check_folder
    from pyca.reports.cautions import cautions
    from pyca.reports.edits import changes
    from pyca.reports.last_known import LastKnown
    from pyca.reports.read_back import plan_document, plan_in_words
    from pyca.withdrawals.addresses import verify_addresses

    settings = required_config(config)
    verify_addresses(settings)
    paths = state_paths(settings, state_dir, dry_run=dry_run)
    check_folder(paths, settings.exchange.table)
    known = LastKnown.in_folder(settings, paths)
    now = time.time()
    warnings = cautions(settings, now, known)
    edits = changes(settings, paths, now)
    if as_json:
        worded = {"warnings": list(map(str, warnings)), "warning_details": list(map(asdict, warnings))}
        edited = {"changes": list(map(asdict, edits))}
        print_json({"mode": paths.mode, **plan_document(settings, now, known), **worded, **edited})
        return

    if settings.exchange.environment:
        print(
            f"{settings.path} is valid. `pyca run` trades on {settings.exchange.url} ({settings.exchange.environment})."
        )
    else:
        print(
            f"{settings.path} is valid. It can only run dry until {settings.exchange.table}.environment is set."
        )
    print(*plan_in_words(settings, now, known), sep="\n")
    if edits:
        print("", "When pyca next loads this config:", *(f"  {change}" for change in edits), sep="\n")
    if unpriced := {rule.symbol for rule in settings.rules if rule.bound} - set(known.prices):
        print(
            f"No price of {', '.join(sorted(unpriced))} is known yet, so check your price bounds' digits by eye."
        )
    for warning in warnings:
        print(f"warning: {warning}")
