"""Workers that augment ahead change no result, whatever becomes of them."""

import os
import signal
from pathlib import Path

import pytest
from support.running import assert_same_end, finish, hydra_main, refusal, start, train

from squadxl.runtime.prefetch import Prefetcher

AUGMENTED = ["augment=[cloze,unanswerable,crop]", "trainer.max_steps=20"]  # over two epochs


def with_maker(index):
    return index, os.getpid()


def test_items_come_in_order_from_other_processes_also_after_a_jump():
    ahead = Prefetcher(with_maker, 100, 2)
    indices = [3, 4, 5, 6, 50, 51]
    found, makers = zip(*map(ahead, indices), strict=True)
    ahead.close()
    assert list(found) == indices and len(set(makers) - {os.getpid()}) == 4
    for maker in makers:
        with pytest.raises(ProcessLookupError):
            os.kill(maker, 0)


def test_the_caller_takes_over_from_a_worker_that_dies_or_fails():
    caller = os.getpid()

    def make(index):
        if index == 2 and os.getpid() != caller:
            os.kill(os.getpid(), signal.SIGKILL)
        return 1 / (5 - index)

    ahead = Prefetcher(make, 100, 2)
    assert [ahead(index) for index in range(5)] == [1 / 5, 1 / 4, 1 / 3, 1 / 2, 1]
    with pytest.raises(ZeroDivisionError):
        ahead(5)
    ahead.close()


def test_a_run_with_workers_is_stopped_killed_and_resumed_as_one_without(fickle):
    ahead = [*fickle, *AUGMENTED, "data.workers=2", "hydra.run.dir=run"]
    finish(start(*ahead, FAULT="group SIGTERM:4:any"), 143)
    finish(start(*ahead, FAULT="self SIGKILL:3:any"), -9)  # which waits for the workers to go too
    assert_same_end(train("run", *ahead), train("alone", *fickle, *AUGMENTED))


def test_workers_run_inside_joblibs_and_beside_ranks(tiny):
    same = [*tiny, *AUGMENTED, "dropout=none", "optim=adadelta"]
    side_by_side = ["-m", "seed=0,1", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    finish(start(*same, *side_by_side, "data.workers=1", "hydra.sweep.dir=sweep"))
    finish(start(*same, "data.workers=1", "trainer.devices=2", "hydra.run.dir=ranks"))
    hydra_main(*same, "hydra.run.dir=alone")
    assert_same_end(Path("sweep/seed-0"), "alone")
    assert_same_end("ranks", "alone", 1e-4)


def test_workers_without_augmentation_are_refused(tiny, capsys):
    assert "only augmentation" in refusal(capsys, train, "run", *tiny, "data.workers=2")
