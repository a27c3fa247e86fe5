"""What the verifier relies on in a seam, checked alike in process and over RabbitMQ."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.voices import ENROLMENTS, spoken
from vouchline.audio.reading import read_audio
from vouchline.batch import by_speaker, score_trials
from vouchline.errors import (
    DeadlineExceeded,
    InvalidInput,
    NotFound,
    RefusedUtterance,
    Unavailable,
)
from vouchline.inputs.tables import read_table
from vouchline.inputs.utterances import read_utterance
from vouchline.stages.seam import STAGES
from vouchline.v1.stages_pb2 import TASK_VERIFY, Job

VOICES = list(ENROLMENTS)


@pytest.fixture(scope="module")
def embedded(mesh):
    """On the mesh's own store, but running the stages itself."""
    return mesh.open_verifier(broker=None, cache=None)


@pytest.fixture(params=["in process", "over RabbitMQ"])
def side(request):
    if request.param == "in process":
        return request.getfixturevalue("verifier")
    return request.getfixturevalue("mesh").verifier


def job_for(verifier, name="cori"):
    speaker, utterance = verifier.desk.speaker(name), read_utterance(*spoken("cori"))
    job = Job(task=TASK_VERIFY, system=speaker.system_id, request_id="r1", false_accept_rate=0.01)
    job.takes.add(pcm=utterance.pcm, words=utterance.words)
    job.claims.add(voiceprint=speaker.ref)
    return job


def run(verifier, job, stages=STAGES, seconds=60):
    for stage in stages:
        job = verifier.desk.pipeline.seam.call(stage, job, time.time() + seconds)
    return job


def test_the_speaker_is_accepted_and_another_is_not(side):
    assert side.verify("cori", *spoken("cori")).decision == "accept"
    assert side.verify("cori", *spoken("john")).decision != "accept"


def test_a_job_keeps_its_id_and_loses_its_audio_at_the_first_stage(side):
    job = run(side, job_for(side), ["features"])
    assert (job.request_id, job.takes[0].pcm) == ("r1", b"")
    assert job.takes[0].outputs


def test_running_the_stages_together_is_calling_each_in_turn(side):
    one_by_one = run(side, job_for(side))
    assert side.desk.pipeline.seam.run(list(STAGES), job_for(side), time.time() + 60) == one_by_one


def test_a_long_verification_may_change_lanes_between_stages(mesh, embedded):
    speech = np.concatenate([read_audio(audio) for audio, _ in ENROLMENTS["john"]])
    for seconds in (64, 70):  # just under and just over the live lane's limit
        trial = {"audio": np.resize(speech, seconds * 8000), "rate": 8000, "free_speech": True}
        assert mesh.verifier.verify("john", **trial).score == embedded.verify("john", **trial).score


def test_silence_is_unsure_with_no_score(side):
    result = side.verify("cori", np.zeros(16000), "4 0 7 1 9", rate=8000)
    assert (result.decision, result.reason, result.score) == ("unsure", "no_speech", None)


def test_a_refused_utterance_comes_back_with_its_number_and_its_cause(side):
    recordings = [*ENROLMENTS["john"][:2], (np.zeros(16000), "1 2 3")]
    with pytest.raises(RefusedUtterance, match=r"utterance 3 .* no speech") as refusal:
        side.enroll("mute", recordings, rate=8000)
    assert refusal.value.index == 2


def test_a_passed_deadline_is_an_error_that_names_the_stage(side):
    with pytest.raises(DeadlineExceeded, match="features"):
        run(side, job_for(side), seconds=-1)


def test_a_job_with_no_audio_is_invalid(side):
    job = job_for(side)
    job.ClearField("takes")
    with pytest.raises(InvalidInput, match="lacks"):
        run(side, job)


def test_an_unknown_system_is_not_found(side):
    job = job_for(side)
    job.system = "0" * 64
    with pytest.raises(NotFound):
        run(side, job)


def test_a_voiceprint_that_is_gone_is_an_error_to_retry(side):
    job = job_for(side)
    job.claims[0].voiceprint.id = "gone"
    with pytest.raises(Unavailable, match="replaced or erased"):
        run(side, job)


def test_each_of_many_threads_gets_its_own_answer(side):
    trials = [(claim, *spoken(voice, n)) for claim in VOICES for voice in VOICES for n in (1, 2, 3)]
    alone = [side.verify(*trial).score for trial in trials]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda trial: side.verify(*trial).score, trials)) == alone
    assert len(set(alone)) == len(trials)


def test_identification_finds_the_speaker(side):
    assert side.identify(*spoken("ljspeech")).speaker == "ljspeech"


def test_both_sides_adapt_alike(mesh, embedded):
    speaker, heard = embedded.desk.speaker("cori"), [read_utterance(*spoken("cori"))]
    here, there = (v.desk.pipeline.adapt(speaker, heard, 9.0) for v in (embedded, mesh.verifier))
    assert there == here
    assert list(there.voiceprint.adapted_scores) == [9.0]


def test_the_longest_enrolment_crosses_the_broker_in_pieces(mesh, embedded):
    """With an impostor's, its features are more than the largest message that the broker takes."""
    speech = np.concatenate([read_audio(audio) for audio, _ in ENROLMENTS["john"]])
    pcm = read_utterance(np.resize(speech, 600 * 8000), None, rate=8000).pcm
    system = mesh.verifier.desk.shelf.system("gmm-ubm")
    job = Job(task="TASK_ENROLL", system=system.id, takes=[{"pcm": pcm}])
    job.takes.add(pcm=pcm, speaker=1, source=1)
    features = run(mesh.verifier, job, ["features"], seconds=120)
    assert features.ByteSize() > 16 << 20
    there = run(mesh.verifier, features, ["preprocess", "score", "decide"], seconds=120)
    assert there.voiceprint == run(embedded, job, seconds=120).voiceprint


def test_a_recipe_with_a_cohort_of_rivals_scores_alike(mesh, embedded, tmp_path):
    recipe = tmp_path / "rivals.toml"
    recipe.write_text(
        'extends = "vq"\ncohort = "rivals"\n'
        'normalize.s = { plugin = "s-norm", inputs = ["vq"] }\n'
        "fusion.free.weights = { vq = 0, s = 1 }"
    )
    mesh.verifier.enroll("there", ENROLMENTS["john"], system=recipe)
    embedded.enroll("here", ENROLMENTS["john"], system=recipe)
    there = mesh.verifier.verify("there", *spoken("john")).score
    assert there is not None
    assert there == embedded.verify("here", *spoken("john")).score
    for name in ("here", "there"):
        mesh.verifier.delete(name)


def test_mesh_scores_equal_embedded_scores_on_real_calls(mesh, speech, verifier):
    client = mesh.gateway.client
    clients = dict(list(by_speaker(read_table(speech / "calls/enroll-a.csv")).items())[::3])
    for name, rows in clients.items():
        for side in (client, verifier):
            side.enroll(name, [(row.audio, row.text) for row in rows])
    trials = [row for row in read_table(speech / "calls/trials-a.csv") if row.speaker in clients]
    trials = trials[:: len(trials) // 300]
    there, here = (
        [(result.score, result.decision, result.reason) for _, result in scored]
        for scored in (score_trials(client, trials, jobs=4), score_trials(verifier, trials))
    )
    assert there == here
    assert {"accept", "reject"} <= {decision for _, decision, _ in there}
    for name in clients:
        client.delete(name)
