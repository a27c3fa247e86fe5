import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from sqlalchemy import select

from tests.processes import run_command
from tests.store.sites import SMALL, files_of, names, scores, tables, trail
from tests.voices import ENROLMENTS, spoken
from vouchline import Verifier
from vouchline.errors import AlreadyExists, NotConfigured, OptedOut, Unavailable
from vouchline.store import keys, schema
from vouchline.store.sealing import KeyFile


def rotate(verifier):
    store = verifier.desk.store
    if store.database.folder is None:
        store.keys.file.add()
    return store.keys.rotate()


def test_the_database_shows_no_audio_and_no_voiceprint(embedded):
    store, speaker = embedded.desk.store, embedded.desk.speaker("cori")
    store.fingerprints.remember(speaker, [b"a fingerprint of a call"])
    voiceprint = store.voiceprints.load(speaker.ref)
    plain = [kept.flac[5000:5032] for kept in store.speakers.kept(speaker)]
    plain += [voiceprint.parts["vq"].arrays["codebook"].data[:32], b"a fingerprint of a call"]
    on_disk = files_of(store.database.folder)
    assert speaker.wrapped_key in on_disk
    assert not any(secret in on_disk for secret in plain)
    for path in [store.database.folder, *store.database.folder.iterdir()]:
        assert path.stat().st_mode & 0o077 == 0, path


def test_one_speaker_s_voiceprint_cannot_be_swapped_in_for_another_s(embedded):
    store, table = embedded.desk.store, schema.voiceprints
    cori, john = map(embedded.desk.speaker, ("cori", "john"))
    with store.database.writing() as connection:
        sealed = connection.scalar(select(table.c.sealed).filter_by(id=john.voiceprint_id))
        connection.execute(table.update().filter_by(id=cori.voiceprint_id).values(sealed=sealed))
    with pytest.raises(NotConfigured, match="damaged"):
        embedded.verify("cori", *spoken("john"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the key"),
        (b"", "is not a key"),
        (b"\xff\xfe not a key", "is not a key"),
        (b"A" * 43 + b"=\n", "is not this store's key"),
    ],
)
def test_a_wrong_or_missing_key_is_named_and_never_replaced(site, place, content, message):
    file, before = site.desk.store.keys.file.path, tables(site, "audit", "systems")
    file.unlink()
    if content is not None:
        file.write_bytes(content)
    with Verifier.open(**place) as locked:
        for attempt in (
            lambda: locked.verify("cori", *spoken("cori")),
            lambda: locked.enroll("new", ENROLMENTS["cori"]),
            lambda: locked.delete("cori"),
            lambda: locked.export("cori"),
            lambda: locked.set_opt_out("cori"),
            locked.desk.store.keys.rotate,
        ):
            with pytest.raises(NotConfigured, match=message) as refusal:
                attempt()
            assert str(file) in str(refusal.value)
    assert (file.read_bytes() if file.exists() else None) == content
    assert tables(site, "audit", "systems") == before


def test_a_server_does_not_start_without_its_key(embedded):
    embedded.desk.store.keys.file.path.unlink()
    served = run_command("serve", "--listen", "127.0.0.1:0", store=embedded.desk.settings.store)
    assert (served.returncode, "cannot read the key" in served.stderr) == (2, True)


def test_postgresql_needs_a_key_given(postgresql):
    with (
        Verifier.open(postgresql.new_database(), system=SMALL) as verifier,
        pytest.raises(NotConfigured, match="VOUCHLINE_KEY_FILE"),
    ):
        verifier.enroll("cori", ENROLMENTS["cori"])


def test_a_key_file_is_never_overwritten(tmp_path):
    KeyFile(tmp_path / "key").create()
    first = (tmp_path / "key").read_text()
    with pytest.raises(AlreadyExists):
        KeyFile(tmp_path / "key").create()
    (tmp_path / "key").chmod(0o640)
    KeyFile(tmp_path / "key").add()
    assert (tmp_path / "key").read_text().splitlines(keepends=True)[1:] == [first]
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o640


def test_after_a_rotation_only_the_new_key_opens_the_store(site, place, tmp_path):
    site.set_opt_out("objector")
    file, expected = site.desk.store.keys.file.path, scores(site)
    old, wrapped = shutil.copy(file, tmp_path / "old"), site.desk.speaker("cori").wrapped_key
    assert rotate(site) == 6
    (tmp_path / "new").write_text(file.read_text().split()[0])
    with Verifier.open(**place | {"key_file": tmp_path / "new"}) as new:
        assert scores(new) == expected
        with pytest.raises(OptedOut):
            new.enroll("objector", ENROLMENTS["cori"])
    with Verifier.open(**place | {"key_file": old}) as stale:
        with pytest.raises(NotConfigured, match="not this store's key"):
            scores(stale)
        with pytest.raises(NotConfigured, match="not this store's key"):
            stale.enroll("new", ENROLMENTS["cori"])
    if folder := site.desk.store.database.folder:
        assert wrapped not in files_of(folder)


def test_a_running_verifier_works_through_rotations(site, place, tmp_path):
    def work():
        for number in range(6):
            site.enroll(f"new {number}", ENROLMENTS["john"])
            assert site.verify("cori", *spoken("cori"))

    with ThreadPoolExecutor() as pool, Verifier.open(**place) as other:
        working = pool.submit(work)
        while wait([working], 0.05).not_done:  # without a pause, SQLite would starve the other
            rotate(other)
        working.result()
    (tmp_path / "new").write_text(site.desk.store.keys.file.path.read_text().split()[0])
    with Verifier.open(**place | {"key_file": tmp_path / "new"}) as new:
        assert len(scores(new)) == 9


def test_an_interrupted_rotation_loses_nothing_and_is_finished_by_another(site, place, monkeypatch):
    def fail(_):
        raise Unavailable("at the last moment")

    expected = scores(site)
    with monkeypatch.context() as patch:
        patch.setattr(keys, "note_change", fail)
        with pytest.raises(Unavailable):
            rotate(site)
    with Verifier.open(**place) as later:
        assert scores(later) == expected
        later.desk.store.keys.rotate()
        assert len(later.desk.store.keys.file.path.read_text().split()) == 2
        assert scores(later) == expected


def test_the_commands_rotate_the_key(site, place):
    if site.desk.store.database.folder is None:
        assert "keygen --add" in run_command("rekey", **place).stderr
        assert run_command("keygen", "--add", place["key_file"]).returncode == 0
    assert run_command("rekey", **place).stdout.startswith("Rewrapped 6 keys")
    assert trail(site)[-1]["action"] == "rekey"
    assert len(names(site)) == 3
