"""Beyond loopback the servers are reached over verified TLS, and no error shows a password."""

from urllib.parse import quote

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from tests.certificates import make_certificates
from vouchline.errors import NotConfigured, Unavailable
from vouchline.mesh.cache import cache_client
from vouchline.mesh.link import broker_parameters
from vouchline.mesh.roll_call import call_roll
from vouchline.settings import load_settings
from vouchline.store import Store
from vouchline.store.postgresql import postgresql_url

# None of these connects.
PARSERS = {
    "broker": broker_parameters,
    "cache": lambda settings: cache_client(settings, 1),
    "store": postgresql_url,
}


def parse(setting, url, **settings):
    return PARSERS[setting](load_settings(**{setting: url}, **settings))


@pytest.mark.parametrize(
    ("setting", "url"),
    [
        ("broker", "amqp://user:hunter2@far.invalid/"),
        ("cache", "redis://:hunter2@far.invalid"),
        ("cache", "rediss://:hunter2@far.invalid?ssl_cert_reqs=none"),
        ("cache", "rediss://:hunter2@far.invalid?ssl_check_hostname=false"),
        ("store", "postgresql://user:hunter2@far.invalid/voices"),
        ("store", "postgresql://user:hunter2@far.invalid/voices?sslmode=prefer"),
        ("store", "postgresql://user:hunter2@/voices?host=localhost,far.invalid"),
        ("store", "postgresql://user:hunter2@localhost/voices?hostaddr=192.0.2.1"),
    ],
)
def test_a_url_beyond_loopback_without_verified_tls_needs_the_flag(setting, url):
    with pytest.raises(NotConfigured, match=f"the {setting} is beyond loopback") as refusal:
        parse(setting, url)
    assert "hunter2" not in str(refusal.value)
    assert parse(setting, url, allow_plaintext=True)


@pytest.mark.parametrize(
    ("setting", "url"),
    [
        ("broker", "amqps://far.invalid/"),
        ("cache", "rediss://far.invalid"),
        ("store", "postgresql://far.invalid/voices?sslmode=verify-full"),
        ("store", "postgresql:///voices?host=/nowhere"),
    ],
)
def test_tls_and_local_sockets_need_no_flag(setting, url):
    assert parse(setting, url)


@given(
    st.sampled_from(["amqp", "redis", "postgresql", "http"]), st.text("@:/?#%[]=& 1a", max_size=5)
)
def test_whatever_a_password_holds_no_part_of_it_is_shown(scheme, odd):
    setting = {"amqp": "broker", "redis": "cache"}.get(scheme, "store")
    try:
        parsed = parse(setting, f"{scheme}://user:hunter{odd}hunter@localhost:1/0")
    except NotConfigured as error:
        shown = str(error)
    else:
        is_cache = setting == "cache"
        shown = parsed.connection_pool.connection_kwargs["host"] if is_cache else parsed.host
    assert "hunter" not in shown


@pytest.mark.parametrize("setting", ["broker", "cache"])
def test_an_unknown_option_is_refused(setting):
    with pytest.raises(NotConfigured, match="malformed"):
        parse(setting, f"{'amqp' if setting == 'broker' else 'redis'}://localhost:1/0?colour=red")


def tls_urls(server, tmp_path, option):
    """One that should work, one with another authority, and one with another name for the host."""
    if not server.certificates:
        pytest.skip("only the local servers speak TLS")
    right, wrong = (
        server.tls_url + option(files.ca)
        for files in (server.certificates, make_certificates(tmp_path / "other"))
    )
    return right, [wrong, right.replace("@localhost", "@127.0.0.1")]


def test_the_broker_s_certificate_is_verified(rabbitmq, verifier, tmp_path):
    def option(ca):
        return "?ssl_options=" + quote(str({"cafile": str(ca)}))

    right, wrongs = tls_urls(rabbitmq, tmp_path, option)
    assert call_roll(load_settings(broker=right), verifier.desk.store) == []
    for url in wrongs:
        with pytest.raises(Unavailable, match="certificate verify failed"):
            call_roll(load_settings(broker=url), verifier.desk.store)


def test_the_cache_s_certificate_is_verified(redis_server, tmp_path):
    right, wrongs = tls_urls(redis_server, tmp_path, lambda ca: f"?ssl_ca_certs={ca}")
    assert cache_client(load_settings(cache=right), 30).ping()
    for url in wrongs:
        with pytest.raises(redis.ConnectionError, match="certificate verify failed"):
            cache_client(load_settings(cache=url), 30).ping()


@pytest.mark.parametrize("mode", ["verify-full", "require"])
def test_the_database_s_certificate_is_verified(postgresql, tmp_path, mode):
    right, wrongs = tls_urls(postgresql, tmp_path, lambda ca: f"&sslrootcert={ca}")
    with Store(load_settings(store=right.replace("verify-full", mode))) as store:
        assert store.speakers.count_by_system() == {}
        with store.database.reading() as connection:
            own = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
            assert connection.exec_driver_sql(own).scalar()
    for url in wrongs:
        store = Store(load_settings(store=url.replace("verify-full", mode)))
        with store, pytest.raises(Unavailable, match="certificate"):
            store.speakers.count_by_system()


def test_only_an_authority_of_one_s_own_may_vouch_for_a_database_of_any_name(
    postgresql, tmp_path, monkeypatch
):
    _, [_, misnamed] = tls_urls(postgresql, tmp_path, lambda _: "")
    url, authority = misnamed.replace("verify-full", "verify-ca"), postgresql.certificates.ca
    with Store(load_settings(store=f"{url}&sslrootcert={authority}")) as store:
        assert store.speakers.count_by_system() == {}
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    with Store(load_settings(store=url)) as store, pytest.raises(Unavailable, match="host name"):
        store.speakers.count_by_system()


def test_a_wrong_password_for_the_broker_is_reported_without_it(rabbitmq, verifier):
    settings = load_settings(broker=rabbitmq.url.replace(rabbitmq.password, "hunter2"))
    with pytest.raises(Unavailable, match="ACCESS_REFUSED") as refusal:
        call_roll(settings, verifier.desk.store)
    assert "hunter2" not in str(refusal.value)
