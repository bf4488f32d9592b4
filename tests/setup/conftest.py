from tests.daemon.conftest import rig, stack

__all__ = ["rig", "stack"]
