"""One tick: reconcile, accrue, decide, guard, send. Live, dry run, demo and backtest all use it."""
