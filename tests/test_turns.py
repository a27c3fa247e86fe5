import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from vouchline import turns
from vouchline.turns import giving_way, in_turn, take_turn_until

LONG = 30


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 2 * LONG)


def test_a_thread_waits_for_its_turn_until_the_other_gives_way(threads, patient):
    began, second_ran = Event(), Event()

    def first():
        began.set()
        ran_early = second_ran.wait(0.1)
        with giving_way():
            return ran_early, second_ran.wait(LONG)

    seen = threads.submit(in_turn, first)
    began.wait(LONG)
    in_turn(second_ran.set)
    assert seen.result() == (False, True)


def test_a_slow_request_does_not_hold_up_the_next(threads):
    began, second_ran = Event(), Event()
    slow = threads.submit(in_turn, lambda: (began.set(), second_ran.wait(LONG))[1])
    began.wait(LONG)
    in_turn(second_ran.set)
    assert slow.result()


def test_a_failure_while_giving_way_leaves_the_turn_free(threads, patient):
    def fail():
        with giving_way():
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        in_turn(fail)
    assert threads.submit(in_turn, max, 1, 2).result(LONG) == 2


def test_giving_way_outside_a_turn_takes_none(threads, patient):
    with giving_way():
        pass
    assert threads.submit(in_turn, max, 1, 2).result(LONG) == 2


def test_a_loop_holds_one_turn_until_what_it_scheduled_has_run(threads, patient):
    scheduled, other_ran = [], Event()
    for _ in range(3):
        take_turn_until(scheduled.append)
    threads.submit(in_turn, other_ran.set)
    ran_early = other_ran.wait(0.1)
    [end_turn] = scheduled
    end_turn()
    assert (ran_early, other_ran.wait(LONG)) == (False, True)


def test_the_least_patient_go_first_and_equals_in_the_order_of_their_coming(patient):
    ran = []

    def line_up(pool):
        for place, (name, patience) in enumerate([("d", 50), ("c", 5), ("a", 1), ("b", 1)], 1):
            pool.submit(in_turn, ran.append, name, patience=patience)
            while len(turns._waiting) < place:
                time.sleep(0.001)

    with ThreadPoolExecutor(4) as pool:
        in_turn(line_up, pool)
    assert ran == ["a", "b", "c", "d"]
