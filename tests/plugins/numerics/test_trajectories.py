import numpy as np
import pytest

from vouchline.plugin import Speech
from vouchline_plugins.numerics.trajectories import TrajectorySettings, speech_frames


def test_features_that_stop_short_of_the_speech_are_an_error():
    speech = Speech(np.zeros(920, np.float32), np.zeros((10, 129), np.float32), np.ones(10, bool))
    features, settings = np.ones((10, 3), np.float32), TrajectorySettings()
    assert speech_frames(features, speech, settings)["frames"].shape == (10, 6)
    with pytest.raises(IndexError):
        speech_frames(features[:9], speech, settings)
