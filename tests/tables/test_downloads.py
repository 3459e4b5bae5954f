"""Tables over HTTP, from real servers."""

import base64
import gc
import gzip
import socket
import tempfile
import traceback
import zlib

import pandas as pd
import pytest
from web import reply, serving

from churn_core import compare
from churn_core.errors import DechurnError, InputError
from churn_core.tables import limits
from churn_core.tables.compat import with_text
from churn_core.tables.downloads import downloading_once
from churn_core.tables.reading import read_table

FRAME = pd.DataFrame({"x": [float(number) for number in range(300)], "prediction": ["a", "b", "c"] * 100})
CSV, PARQUET = FRAME.to_csv(index=False).encode(), FRAME.to_parquet()
CHUNKED, GZIP = "Transfer-Encoding: chunked", "Content-Encoding: gzip"
QUERY = "?sig=a%2Fb%2fc%2B%7E%41+d==&scope=*&t=1:2,3;[4]|~!$'()@/?&&empty&p=%25%zz"
LOGIN, TOKEN = "me:pass-7f3a@", "?sig=token-9c1e"


def chunked(body):
    return reply(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body), CHUNKED, length=False)


GOOD = {
    "chunked": chunked(CSV),
    "parquet with no length or range": reply(PARQUET, length=False),
    "gzip": reply(gzip.compress(CSV), GZIP),
    "parquet in gzip": reply(gzip.compress(PARQUET), GZIP, length=False),
}
BAD = {
    "401": (reply(CSV, status=401), InputError, "401 Unauthorized.*\n.*token"),
    "403": (reply(status=403), InputError, "403 Forbidden.*\n.*expired"),
    "404": (reply(status=404), InputError, "404 Not Found"),
    "500": (reply(CSV, status=500), DechurnError, "500 Internal"),
    "a part": (reply(CSV, status=206), DechurnError, "206 Partial"),
    "cut at a line's end": (reply(CSV)[:-8], DechurnError, "cut short"),
    "text with no length": (reply(CSV, length=False), InputError, "neither a length nor chunks"),
    "no last chunk": (chunked(CSV)[:-5], DechurnError, "cut short"),
    "cut gzip": (reply(gzip.compress(CSV)[:-8], GZIP, length=False), InputError, "cut short"),
    "cut parquet": (reply(PARQUET[:-50], length=False), InputError, "cut short"),
    "deflate": (reply(zlib.compress(CSV), "Content-Encoding: deflate"), InputError, "packed with deflate"),
    "no answer": (b"", DechurnError, "cut short"),
    "a loop": (reply(b"", f"Location: /t.csv{TOKEN}", status=302), DechurnError, "redirects"),
}


def refusal(url, match):
    with pytest.raises(DechurnError, match=match) as caught:
        read_table(url)
    chain = "".join(traceback.format_exception(caught.value))
    assert "t.csv" in caught.value.cause and "7f3a" not in chain and "9c1e" not in chain
    return caught.type


@pytest.mark.parametrize("case", GOOD)
def test_a_url_reads_like_a_file_and_leaves_none(case, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with serving(GOOD[case]) as (address, requests):
        table = read_table(f"http://{address}/t.csv")
    pd.testing.assert_frame_equal(table.frame, with_text(FRAME))
    gc.collect(1)
    assert (table.name, len(requests), list(tmp_path.iterdir())) == ("t.csv", 1, [])


def test_a_signed_query_arrives_unchanged_and_a_password_stays_with_its_server():
    with serving(reply(CSV)) as (second, after):
        moved = reply(b"", f"Location: http://{second}/b%2Fc.csv{QUERY}", status=302)
        with serving(moved) as (first, before):
            assert len(read_table(f"http://me:p%2Fw@rd@{first}/a.csv{QUERY}").frame) == 300
    assert [request.path for request in before + after] == [f"/a.csv{QUERY}", f"/b%2Fc.csv{QUERY}"]
    assert before[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:p/w@rd").decode()
    assert "Authorization" not in after[0].headers


@pytest.mark.parametrize("case", BAD)
def test_a_failure_says_why_and_keeps_the_secrets(case):
    answer, kind, match = BAD[case]
    with serving(answer) as (address, _):
        assert refusal(f"http://{LOGIN}{address}/t.csv{TOKEN}", match) is kind


@pytest.mark.parametrize("sent", [b"", reply(CSV)[:-8]], ids=["at once", "in the body"])
def test_a_stall_ends(sent, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SILENCE_SECONDS", 0.05)
    with serving(sent, stall=True) as (address, _):
        refusal(f"http://{LOGIN}{address}/t.csv{TOKEN}", "silent")


def test_a_refused_connection_and_a_password_that_breaks_the_url():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        refusal(f"http://{LOGIN}{address}/t.csv{TOKEN}", "no connection")
        for mark in "/?#":
            refusal(f"http://me:7f3a{mark}9c1e@{address}/t.csv", "%2F")


def test_a_command_fetches_a_url_once_and_the_next_fetches_it_afresh():
    with serving(reply(CSV)) as (address, requests):
        with downloading_once():
            compare(f"http://{address}/t.csv", f"http://{address}/t.csv")
        read_table(f"http://{address}/t.csv")
    assert len(requests) == 2
