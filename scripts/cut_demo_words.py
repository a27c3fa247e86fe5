"""Mark where the demo recordings' words meet, for `vouchline call` to splice them.

The synthetic voices run some digits together, so their level is no guide. Each voice's own word
HMMs are. Run this after scripts/make_demo_audio.py.
"""

from pathlib import Path

from vouchline.audio.power import power_spectrum
from vouchline.audio.reading import read_audio
from vouchline.audio.speech import detect_speech
from vouchline.batch import by_speaker
from vouchline.inputs.tables import Row, read_table, write_table
from vouchline.inputs.text import parse_text
from vouchline.plugin import Enrolment, Example, Speech
from vouchline_plugins.features.mfcc import Mfcc
from vouchline_plugins.preprocessors.word_hmm import WordHmm

PACKAGE = Path(__file__).resolve().parents[1] / "services" / "vouchline_services"


def example(row: Row, source: int) -> Example:
    samples = read_audio(row.audio)
    power = power_spectrum(samples)
    speech = Speech(samples, power, detect_speech(power).active)
    cepstra = Mfcc(Mfcc.Settings(cepstra=13), {}).extract(speech)
    return Example((cepstra,), parse_text(row.text), source=source)


def main() -> None:
    parts = {
        part: list(read_table(PACKAGE / "demo" / f"{part}.csv")) for part in ("enroll", "test")
    }
    aligner, cuts = WordHmm(WordHmm.Settings(), {}), {}
    for rows in by_speaker(row for part in parts.values() for row in part).values():
        examples = [example(row, source) for source, row in enumerate(rows)]
        models = aligner.enroll(Enrolment(examples))
        for row, each in zip(rows, examples, strict=True):
            bounds_ms = aligner.apply(each, models)["bounds_ms"]
            middles = (bounds_ms[:-1, 1] + bounds_ms[1:, 0]) / 2000
            cuts[row.audio] = " ".join(f"{seconds:.2f}" for seconds in middles)
    for part, rows in parts.items():
        table = (
            {**row.cells, "audio": f"../demo/{row.audio.name}", "cuts": cuts[row.audio]}
            for row in rows
        )
        write_table(PACKAGE / "simulator" / f"demo-{part}.csv", table)


if __name__ == "__main__":
    main()
