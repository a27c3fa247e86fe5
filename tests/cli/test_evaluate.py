import json
import shutil
from html.parser import HTMLParser

import pytest
from typer.testing import CliRunner

from tests.voices import DEMO, ENROLMENTS
from vouchline.errors import InvalidInput, NotConfigured, NotFound
from vouchline_services.cli import app

IDS = {
    "cori": '"><img src=x onerror=alert(1)>',
    "john": "=1+1 $\\frac$ {{7*7}}",
    "ljspeech": "José",
}


def evaluate(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_a_folder_per_speaker_gives_a_whole_report_in_which_ids_stay_text(tmp_path):
    for voice, recordings in ENROLMENTS.items():
        folder = tmp_path / "voices" / IDS[voice]
        folder.mkdir(parents=True)
        for audio, text in recordings:
            shutil.copy(audio, folder)
            (folder / audio.name).with_suffix(".txt").write_text(text)
    systems = ["--system", "default", "--system", "nnm-cm"]
    done = evaluate(tmp_path / "voices", *systems, "--out", tmp_path)
    assert done.exit_code == 0
    assert "6 true and 12 impostor trials" in done.stdout

    page = Page((tmp_path / "report.html").read_text())
    for expected in (
        *IDS.values(),
        "DET curves",
        "number of digits",
        "Success index",
        "barcode of",
    ):
        assert expected in page.text
    assert not page.tags & {"script", "link", "iframe"}
    assert not [name for name, _ in page.attributes if name.startswith("on")]
    assert all(
        value.startswith("data:") for key, value in page.attributes if key in ("src", "href")
    )

    [dataset] = json.loads((tmp_path / "evaluation.json").read_text())["datasets"]
    default = next(system for system in dataset["systems"] if system["system"] == "default")
    assert default["common"]["eer"] == 0
    assert default["identification"]["success_index"] == 1
    assert default["verify_cpu_ms"] > 0
    assert list(default["eer_by_word_count"]) == ["1", "2", "3", "5", "8", "10"]


def test_lists_are_measured_but_too_few_to_calibrate_on(tmp_path):
    lists = ["--enroll", DEMO / "enroll.csv", "--trials", DEMO / "trials.csv"]
    done = evaluate(
        *lists, "--truth", DEMO / "test.csv", "--quick", "--calibrate", "--out", tmp_path
    )
    assert done.exit_code == 3
    assert "9 true and 18 impostor trials" in done.stdout
    assert "too little data" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["evaluation.json"]


def test_a_system_that_needs_text_is_reported_and_the_others_are_measured(tmp_path):
    for voice in ENROLMENTS:
        (tmp_path / "voices" / voice).mkdir(parents=True)
        for audio in DEMO.glob(f"{voice}-*.wav"):
            shutil.copy(audio, tmp_path / "voices" / voice)
    done = evaluate(
        tmp_path / "voices", "--system", "dtw", "--system", "default", "--out", tmp_path
    )
    assert done.exit_code == 3
    assert "needs the text" in done.stderr
    assert "needs the text" in Page((tmp_path / "report.html").read_text()).text


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ([], InvalidInput),
        ([DEMO / "test.csv"], InvalidInput),
        ([DEMO, "--system", "x"], NotFound),
        ([DEMO, "--system", "default", "--system", "strong"], NotConfigured),
    ],
)
def test_a_mistake_in_the_arguments_stops_it_before_any_work(tmp_path, arguments, error):
    with pytest.raises(error):
        evaluate(*arguments, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
