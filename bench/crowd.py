"""Fills a store with synthetic speakers, for timing only."""

from itertools import cycle

import numpy as np

from vouchline.store.records import Derived, Provenance
from vouchline.v1.voiceprint_pb2 import Voiceprint, VoiceprintSummary

WHOLE = 200
BATCH = 1000


def add_crowd(verifier, like, size):
    """Add synthetic speakers until there are `size`. None has audio.

    The first 200 are copies of the speaker `like`, with embeddings near that speaker's, so that
    they fill any shortlist and are scored in full. The rest have a random embedding and an empty
    voiceprint: whole ones would take 25 GB at 100,000.
    """
    store = verifier.desk.store
    model = store.speakers.get(like)
    whole = store.voiceprints.load(model.ref)
    centre = np.frombuffer(model.summary.embedding, "<f4")
    present = sum(store.speakers.count_by_system().values())
    rng = np.random.default_rng(present)
    for start in range(present, size, BATCH):
        with store.database.writing():
            for number in range(start, min(start + BATCH, size)):
                noise = rng.normal(0, 0.1 * centre.std(), len(centre))
                embedding = (centre * (number < WHOLE) + noise).astype("<f4").tobytes()
                summary = VoiceprintSummary(
                    vocabulary=model.summary.vocabulary, embedding=embedding
                )
                voiceprint = whole if number < WHOLE else Voiceprint()
                derived = Derived(voiceprint, summary, model.system_id, None)
                store.speakers.add(f"synthetic-{number}", [], derived, Provenance("bench"))


def add_copies(store, names, count):
    """Whole speakers, each with their own key, audio and replay memory. Says whose copy each is."""
    copies, originals = {}, []
    for speaker in map(store.speakers.get, names):
        voiceprint = store.voiceprints.load(speaker.ref)
        derived = Derived(voiceprint, speaker.summary, speaker.system_id, None)
        audio, heard = store.speakers.audio(speaker), store.fingerprints.heard(speaker)
        originals.append((speaker, audio, derived, heard))
    with store.database.writing():
        for number, (speaker, audio, derived, heard) in zip(range(count), cycle(originals)):
            copies[name := f"account {number}"] = speaker.name
            store.speakers.add(name, audio, derived, speaker.provenance)
            store.fingerprints.remember(store.speakers.get(name), heard, of_enrolment=True)
    return copies
