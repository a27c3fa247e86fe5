import pytest
from hypothesis import given
from hypothesis import strategies as st

from vouchline.errors import NotConfigured
from vouchline.mesh.wire import PIECE_BYTES, Wire
from vouchline.settings import load_settings
from vouchline.store import Store
from vouchline.v1.stages_pb2 import TASK_ENROLL, Claim, Job, Take
from vouchline.v1.workers_pb2 import Order, Reply

SIZES = st.integers(0, 200) | st.integers(PIECE_BYTES - 150, PIECE_BYTES) | st.just(3 * PIECE_BYTES)


@pytest.fixture(scope="module")
def wire(demo_store):
    with Store(load_settings(store=str(demo_store))) as store:
        return Wire(store.keys)


def job_of(*sizes):
    takes = [Take(pcm=bytes([n]) * size, source=n) for n, size in enumerate(sizes)]
    job = Job(task=TASK_ENROLL, request_id="r", takes=takes, claims=[Claim(scores={"a": 1})])
    job.voiceprint.parts["step"].arrays["means"].data = b"1234"
    return job


@given(st.lists(SIZES, max_size=4))
def test_a_job_of_any_size_arrives_whole_in_pieces_that_fit(wire, sizes):
    job = job_of(*sizes)
    pieces = wire.seal(Order(deadline=5), "errand", job=job)
    assert max(map(len, pieces)) <= PIECE_BYTES
    assert len(pieces) <= 1 + (job.ByteSize() + 200) // PIECE_BYTES
    assert wire.open(Order, pieces, "errand") == Order(deadline=5, job=job_of(*sizes))


@pytest.mark.parametrize("order", ["ab", "bc", "ac", "bac", "abbc", "abcc", "aBc", "abC"])
def test_pieces_that_are_dropped_moved_or_from_another_sealing_are_refused(wire, order):
    one, other = (wire.seal(Reply(), "errand", job=job_of(*[PIECE_BYTES] * 2)) for _ in range(2))
    pieces = dict(zip("abcABC", one + other, strict=True))
    with pytest.raises(NotConfigured):
        wire.open(Reply, [pieces[name] for name in order], "errand")


@pytest.mark.parametrize(("kind", "purpose"), [(Reply, "errand"), (Order, "another")])
def test_a_message_passes_for_no_other(wire, kind, purpose):
    with pytest.raises(NotConfigured):
        wire.open(kind, wire.seal(Order(), "errand", job=job_of(9)), purpose)
