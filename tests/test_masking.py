import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrapy_dist.masking import masked, masked_error, masked_url, without_credentials


def test_running_text_keeps_all_but_the_logins():
    text = "http://a:b@one/x, ftp://a:b@c@two and http://three/@me, says me@four"
    assert masked(text) == "http://***@one/x, ftp://***@two and http://three/@me, says me@four"


@given(st.sampled_from(["", "s3://", "http://"]), st.text())
def test_a_broken_url_shows_nothing_of_any_password(scheme, password):
    assert masked_url(f"{scheme}ann:-{password}@host/path") == f"{scheme}***@host/path"


def test_an_error_loses_the_login_in_or_out_of_a_url():
    error = "no host 'ann:a b@one', via http://bo:c@proxy"
    assert masked_error(error, "http://ann:a b@one/") == "no host '***@one', via http://***@proxy"


@pytest.mark.parametrize("rest", ["host", "host/@me", "host?to=a@b", "host#a@b"])
def test_a_valid_url_loses_only_its_login(rest):
    assert without_credentials(f"http://a:b@c@{rest}") == f"http://{rest}"
    assert without_credentials(f"http://{rest}") == f"http://{rest}"
