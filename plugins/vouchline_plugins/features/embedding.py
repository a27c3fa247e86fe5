"""A voice as one vector, from the small 8 kHz network that `vouchline train` trains."""

from vouchline.plugin import NETWORK_BANDS, Arrays, Features, NoSettings, Speech, network_bands
from vouchline_plugins.numerics.speaker_networks import SpeakerNetwork, with_edges


class Embedding(Features[NoSettings]):
    """Gives `embedding`, of unit length, and `seconds`."""

    def __init__(self, settings: NoSettings, background: Arrays) -> None:
        super().__init__(settings, background)
        self._network = SpeakerNetwork(background, NETWORK_BANDS)

    def extract(self, speech: Speech) -> Arrays:
        kept = with_edges(speech.active)
        return self._network.embed(kept, lambda piece: network_bands(speech.power[piece]))
