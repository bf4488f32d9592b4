"""The Typer application, and what bare `pyca` does."""

import os
import re
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from pyca.cli import hints
from pyca.cli.options import ConfigOption, DryRunOption, OnceOption, StateDirOption, VerboseOption

_HELP_ORDER = (
    *("demo", "init", "check", "doctor", "run", "practice", "status", "buy", "sell"),
    *("pause", "resume", "backup", "withdraw", "reload", "health"),
    *("log", "gains", "report", "dashboard", "export", "history", "analyze", "backtest", "tune"),
)


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(self.commands, key=_HELP_ORDER.index)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args[:1] in (["--json"], ["--demo"]) and not ctx.resilient_parsing:
            command = next((word for word in args if word in self.commands), "status")
            ctx.fail(f"{args[0]} goes after the command, as in `pyca {command} {args[0]}`")
        return super().parse_args(ctx, list(map(_with_home, args)))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if ctx.resilient_parsing:  # the shell is completing a word
            return super().resolve_command(ctx, args)
        if args[0] in hints.FOR_COMMAND:
            ctx.fail(f"there is no command `{args[0]}`; {hints.FOR_COMMAND[args[0]]}")
        command = self.commands.get(args[0])
        if command and not isinstance(command, TyperGroup):
            trial = command.make_context(args[0], args[1:], parent=ctx, resilient_parsing=True)
            accepted = {name for option in command.params for name in option.opts}
            if trial.args and (hint := hints.for_bare_file(trial.args[0], accepted)):
                trial.fail(hint)
        return super().resolve_command(ctx, args)


def _with_home(word: str) -> str:
    """Shells leave the tilde in --out=~/page.html as it is."""
    return re.sub(r"^(--[a-z-]+=)?~(?=/)", lambda found: (found[1] or "") + os.path.expanduser("~"), word)


# Plain help keeps Rich out of `--help`, and plain tracebacks keep local variables out of logs.
app = typer.Typer(
    cls=_Commands,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    dry_run: DryRunOption = False,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    once: OnceOption = False,
    verbose: VerboseOption = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Dollar-cost averaging on Gemini or Kraken: post-only, exactly once, always with a reason.

    Start with `pyca demo`, which is offline, then `pyca --dry-run`, which needs no key.
    """
    if version:
        from importlib.metadata import version as installed_version

        print(f"pyca {installed_version('pyca-dca')}")
        raise typer.Exit
    command = context.invoked_subcommand
    if command is None and dry_run:
        run = getattr(context.command, "commands")["run"]  # noqa: B009
        run.callback(config=config, state_dir=state_dir, dry_run=True, once=once, verbose=verbose)
    elif command is None and (config or state_dir or once or verbose):
        # In a script or a crontab, help and a code of 0 would pass for a run.
        context.fail("a command is missing: `pyca run` trades, and `pyca --dry-run` trades on paper")
    elif command is None:
        print(context.get_help())
    else:
        # Options count on either side of the command: `pyca --dry-run run` must never trade.
        given = {
            "config": config,
            "state_dir": state_dir,
            "dry_run": dry_run,
            "once": once,
            "verbose": verbose,
        }
        defaults = {name: value for name, value in given.items() if value}
        target = getattr(context.command, "commands")[command]  # noqa: B009
        subcommands = getattr(target, "commands", {})
        accepted = {option.name for each in (target, *subcommands.values()) for option in each.params}
        if unknown := defaults.keys() - accepted:
            context.fail(f"{command} does not take --{unknown.pop().replace('_', '-')}")
        context.default_map = {command: defaults | dict.fromkeys(subcommands, defaults)}
