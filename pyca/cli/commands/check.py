from pyca.cli.app import app
from pyca.cli.options import ConfigOption, DryRunOption, JsonOption, StateDirOption


@app.command()
def check(
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Read the plan back in plain words, offline."""
    import time
    from dataclasses import asdict

    from pyca import text
    from pyca.cli.context import required_config, state_paths
    from pyca.cli.views.output import print_json
    from pyca.reports import plan
    from pyca.reports.cautions import cautions
    from pyca.reports.last_known import LastKnown

    settings = required_config(config)
    paths = state_paths(settings, state_dir, dry_run=dry_run)
    known = LastKnown.in_folder(settings, paths)
    books = known.books
    now = time.time()
    warnings = cautions(settings, now, known)
    slots = {rule.name: plan.next_slots(rule, settings, now, books.get(rule.name)) for rule in settings.rules}
    if as_json:
        rules = [
            {
                "name": rule.name,
                "plan": [plan.headline(rule, settings), *plan.details(rule, settings)],
                "per_month": plan.monthly_amount(rule, settings),
                "unit": plan.unit_of(rule),
                "next_slots": [text.iso(slot) for slot in slots[rule.name]],
            }
            for rule in settings.rules
        ]
        worded = {"warnings": list(map(str, warnings)), "warning_details": list(map(asdict, warnings))}
        print_json({"mode": paths.mode, "rules": rules, **worded})
        return

    if settings.gemini.environment:
        print(
            f"{settings.path} is valid. `pyca run` trades on {settings.gemini.url} ({settings.gemini.environment})."
        )
    else:
        print(f"{settings.path} is valid. It can only run dry until gemini.environment is set.")
    for rule in settings.rules:
        print(f"\n{rule.name}: {plan.headline(rule, settings)}")
        for detail in plan.details(rule, settings):
            print(f"  {detail}")
        if slots[rule.name]:
            print(f"  about {text.money(plan.monthly_amount(rule, settings), plan.unit_of(rule))} a month")
            print(f"  next slots: {plan.slots_in_words(rule, settings, now, books.get(rule.name))}")
    print()
    for line in plan.limit_lines(settings):
        print(f"{line[0].upper()}{line[1:]}.")
    for warning in warnings:
        print(f"warning: {warning}")
