import numpy as np
import pytest

from tests.voices import spoken
from vouchline import Verifier
from vouchline.errors import NotFound
from vouchline.evaluation.datasets import from_folder
from vouchline.evaluation.held_out import held_out_outcomes
from vouchline.evaluation.outcomes import Examiner
from vouchline.evaluation.site import Refusal, calibrate_site, reset_site, snapshot_cohort
from vouchline.progress import quietly


@pytest.fixture(scope="module")
def fold(speech):
    return from_folder(speech / "talk").folds[0]


@pytest.fixture(scope="module")
def site(fold, tmp_path_factory):
    with Verifier.open(tmp_path_factory.mktemp("site")) as verifier:
        for speaker, recordings in fold.enrolments.items():
            verifier.enroll(speaker, recordings)
        yield verifier


def test_kept_audio_gives_a_threshold_that_holds_for_strangers_until_reset(site, fold):
    probe = fold.probes[0]
    before = site.verify(probe.claims[0], probe.audio)
    [refit] = calibrate_site(site)
    assert site.verify(probe.claims[0], probe.audio).threshold == refit.threshold
    assert {speaker.revision for speaker in site.speakers()} == {1}

    examiner = Examiner(site.desk)
    outcomes = [outcome for probe in fold.probes for outcome in examiner.examine_probe(probe)]
    assert np.mean([bool(o.result) for o in outcomes if not o.target]) < 0.015
    assert np.mean([bool(o.result) for o in outcomes if o.target]) > 0.4
    assert np.mean([o.result.decision == "reject" for o in outcomes if o.target]) < 0.05

    reset_site(site)
    assert site.verify(probe.claims[0], probe.audio).score == before.score


def test_labelled_trials_are_all_counted(site, fold):
    [refit] = calibrate_site(site, fold.probes)
    reset_site(site)
    claims = sum(len(probe.claims) for probe in fold.probes)
    assert refit.support.true_trials + refit.support.false_trials == pytest.approx(claims, rel=0.01)


def test_a_cohort_is_made_once_unless_asked_again(site):
    assert snapshot_cohort(site) == 15
    assert snapshot_cohort(site) == 0
    assert snapshot_cohort(site, afresh=True) == 15


def test_three_speakers_are_too_few_and_nothing_changes(verifier):
    before = verifier.verify("john", *spoken("john"))
    [refusal] = calibrate_site(verifier)
    assert isinstance(refusal, Refusal)
    assert "10 claimed speakers and has 3" in refusal.cause
    assert verifier.verify("john", *spoken("john")).threshold == before.threshold
    with pytest.raises(NotFound, match="'vq'"):
        calibrate_site(verifier, system="vq")


def test_the_cohort_never_stands_in_for_strangers(verifier, tmp_path):
    recipe = tmp_path / "taught.toml"
    recipe.write_text('extends = "gmm-hmm"\ncohort = "impostors"\naugment = 0\n')
    assert not any(error for _, error in verifier.rebuild(recipe))
    outcomes = held_out_outcomes(verifier.desk, list(verifier.desk.store.speakers.each()), quietly)
    assert {outcome.target for outcome in outcomes} == {True}
