"""`pause` and `resume` take a basket by its name."""

from pyca.ledger.commands import CommandFile
from tests.reports.ledgers import saved
from tests.scenarios.command_line import run
from tests.world import World, rule

__all__ = ["run"]
CORE = rule("core", symbol=None, weights={"btcusd": 70, "ethusd": 30})


def test_a_basket_is_paused_whole_and_resumed_whole_or_by_the_coin(run, tmp_path):
    world = World(CORE, rule("other", symbol="shibusd")).settle()
    paths = saved(world, tmp_path, "sandbox")

    def resting_after(line):
        run(line, buy=world.document["buy"])
        command = CommandFile(paths).read()[-1]
        world.command(command.action, command.rule)
        return {order.symbol for order in world.run(60).resting}

    assert resting_after("pause core") == {"shibusd"}
    assert resting_after("resume core/ethusd") == {"shibusd", "ethusd"}
    assert resting_after("resume core") == {"shibusd", "ethusd", "btcusd"}
    assert "did you mean `core`?" in run("pause cor", 1)
