import psutil

from tests.processes import gateway
from vouchline import Client


def test_a_first_start_restarts_once_under_the_same_process_id_and_serves(tmp_path):
    for start, restarts in (("first", 1), ("second", 0)):
        with (tmp_path / start).open("w") as log, gateway(store=tmp_path / "s", log=log) as server:
            assert psutil.Process(server.pid).children() == []
            with Client.connect(server.addresses["gRPC"], store=str(tmp_path / "s")) as client:
                assert list(client.speakers()) == []
        assert (tmp_path / start).read_text().count("restarting") == restarts
