import csv
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import soundfile

from tests.processes import run_command
from tests.voices import DEMO, ENROLMENTS, spoken
from vouchline.systems.library import installed_recipes


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("speaker", "audio", "text"), *rows])
    return path


@pytest.fixture
def silence(tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(16000), 8000)
    return tmp_path / "silence.wav"


def test_verify_exits_with_its_decision(store_folder, silence):
    def verify(speaker, audio):
        return run_command(
            "verify", speaker, audio, "--text", "40719", "--json", store=store_folder
        )

    true = spoken("john")[0]
    assert verify("john", true).returncode == 0
    assert verify("cori", true).returncode == 1
    unsure = verify("john", silence)
    assert (unsure.returncode, json.loads(unsure.stdout)["score"]) == (3, None)
    unknown = verify("\x1b[2Jnobody", true)
    assert (unknown.returncode, unknown.stdout) == (2, "")
    assert "\x1b" not in unknown.stderr


def test_a_manifest_goes_on_past_a_refused_speaker_who_leaves_no_trace(tmp_path, silence):
    rows = [(name, audio, text) for name, said in ENROLMENTS.items() for audio, text in said]
    manifest = write_csv(
        tmp_path / "m.csv", [("mute", silence, "1 2"), ("lost", "x.wav", "1"), *rows]
    )
    done = run_command("enroll", "--manifest", manifest, store=tmp_path / "store")
    assert (done.returncode, done.stdout) == (3, "Enrolled 3 of 5 speakers.\n")
    assert all(word in done.stderr for word in ("mute", "silence.wav", "lost", "x.wav"))
    listed = run_command("speakers", "list", store=tmp_path / "store")
    assert listed.stdout.split() == sorted(ENROLMENTS)
    assert (
        run_command("speakers", "delete", "mute", "--yes", store=tmp_path / "store").returncode == 2
    )


def test_score_gives_each_row_what_verify_gives_it(verifier, store_folder, tmp_path):
    good = [(claimed, *spoken(caller)) for claimed in ENROLMENTS for caller in ENROLMENTS]
    bad = [("nobody", *spoken("john")), ("john", "gone.wav", "1"), ("john", spoken("john")[0], "")]
    trials, out = write_csv(tmp_path / "trials.csv", bad + good), tmp_path / "scores.csv"
    assert (
        run_command("score", trials, "--out", out, "--jobs", 3, store=store_folder).returncode == 0
    )
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert [row["score"] for row in rows[:3]] == [""] * 3
    assert "gone.wav" in rows[1]["reason"]
    results = [verifier.verify(*trial) for trial in good]
    assert [(float(row["score"]), row["decision"], row["reason"]) for row in rows[3:]] == [
        (result.score, result.decision, result.reason) for result in results
    ]


def test_a_speaker_is_enrolled_shown_exported_and_erased(tmp_path):
    def vouchline(*arguments):
        return run_command(*arguments, store=tmp_path / "store")

    name, said = "../José =1+1", ENROLMENTS["cori"]
    texts = [argument for _, text in said for argument in ("--text", text)]
    assert vouchline("enroll", name, *(audio for audio, _ in said), *texts).returncode == 0
    assert json.loads(vouchline("speakers", "show", name, "--json").stdout)["speaker"] == name
    assert vouchline("speakers", "export", name, "--out", tmp_path / "all.zip").returncode == 0
    assert "speaker.json" in zipfile.ZipFile(tmp_path / "all.zip").namelist()
    assert vouchline("speakers", "delete", name).returncode == 2
    assert vouchline("speakers", "delete", name, "--yes").returncode == 0
    assert vouchline("speakers", "list").stdout == ""


def test_texts_must_match_the_recordings(tmp_path):
    done = run_command("enroll", "ada", "a.wav", "b.wav", "--text", "1 2", store=tmp_path)
    assert done.returncode == 2
    assert "2 recordings and 1 texts" in done.stderr


def test_systems_lists_the_built_in_and_the_added(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "vq"\naugment = 1')
    assert run_command("systems", "add", tmp_path / "mine.toml", store=tmp_path).returncode == 0
    done = run_command("systems", "--json", store=tmp_path)
    calibrated = {row["name"]: row["calibrated"] for row in json.loads(done.stdout)}
    assert (calibrated["default"], calibrated["mine"], done.stderr) == ("text, free", "", "")
    assert "augment = 1" in run_command("systems", "show", "mine", store=tmp_path).stdout


def test_an_installed_system_is_added_by_name_or_file_and_no_other_takes_its_name(tmp_path):
    (tmp_path / "vq.toml").write_text('extends = "gmm-ubm"')
    for system, code in (("vq", 0), (installed_recipes()["vq"], 0), (tmp_path / "vq.toml", 2)):
        assert run_command("systems", "add", system, store=tmp_path).returncode == code


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        (["--help"], {"numpy", "sqlalchemy", "pydantic", "grpc"}),
        (
            ["verify", "john", str(DEMO / "john-test1.wav"), "--text", "40719"],
            {"torch", "alembic", "matplotlib", "aiohttp", "grpc", "pika"},
        ),
    ],
)
def test_a_command_imports_only_what_it_needs(store_folder, arguments, spared):
    command = [sys.executable, "-X", "importtime", "-m", "vouchline_services.cli"]
    done = subprocess.run(
        [*command, "--store", store_folder, *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & spared
