from tests.voices import spoken
from vouchline import Verifier
from vouchline.store.voiceprints import Voiceprints


def test_a_voiceprint_that_the_cache_cannot_hold_is_read_once_a_call(store_folder, monkeypatch):
    reads, load = [], Voiceprints.load
    monkeypatch.setattr(Voiceprints, "load", lambda self, ref: reads.append(ref) or load(self, ref))
    with Verifier.open(store_folder, memory_cache_mb=0.001) as verifier:
        assert verifier.verify("cori", *spoken("cori"))
    assert len(reads) == 1
