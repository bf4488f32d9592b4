import os
import signal
import socket

import numpy as np
import pytest

from benchmarks.fair_markets import fair_market
from pyca.backtest import workers
from pyca.backtest.tuning import tune
from pyca.errors import PycaError
from tests.backtest.studies import DAILY, grid_of, study_of

distributed = pytest.importorskip("distributed")

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 50}


def test_a_cluster_gives_the_same_result_though_a_worker_is_killed():
    # The largest amount competes with the other rule, so some tasks are the engine's.
    document = {
        "buy": [DAILY, DAILY | {"name": "other", "every": "30d", "amount": 300}],
        "limits": {"USD": {"per_day": 450}},
    }
    study = study_of(document, fair_market(0, 150, cycle=0.02))
    grid = grid_of(document, "daily.discount=1%,2%", "daily.amount=5,10,15,20,200", "daily.reprice_after=12h")
    alone = tune(study, grid)
    assert any("went through the engine" in note for note in alone.notes)

    with (
        distributed.LocalCluster(n_workers=2, **LOCAL) as cluster,
        workers.connect(cluster.scheduler_address) as pool,
    ):
        pids = [worker.pid for worker in cluster.workers.values()]
        killed_at = []

        def kill_one(share):
            if not killed_at:
                killed_at.append(share)
                os.kill(pids[0], signal.SIGKILL)

        spread = tune(study, grid, workers=pool, progress=kill_one)

    assert 0 < killed_at[0] < 0.3
    assert "on the cluster" in spread.notes[0]
    np.testing.assert_array_equal(spread.edges_bps, alone.edges_bps)
    assert (spread.best, spread.p_value, spread.folds) == (alone.best, alone.p_value, alone.folds)


def test_a_cluster_with_no_worker_is_given_up_on():
    with (
        distributed.LocalCluster(n_workers=0, **LOCAL) as cluster,
        distributed.Client(cluster) as client,
        pytest.raises(PycaError, match="has had no worker"),
    ):
        list(workers.Cluster(client, worker_timeout=0.2).map(max, 0, [1]))


def test_a_scheduler_that_does_not_answer_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with (
            pytest.raises(PycaError, match=f"no Dask scheduler answered at {address}"),
            workers.connect(address, 0.2),
        ):
            pass
