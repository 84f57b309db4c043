"""The samples are those of RFC 7541, appendix C."""

import pytest

from plugins.module_utils.host import hpack


@pytest.mark.parametrize(
    "block",
    [
        "828785bf400a637573746f6d2d6b65790c637573746f6d2d76616c7565",
        "828785bf408825a849e95ba97d7f8925a849e95bb8e8b4bf",
    ],
)
def test_a_literal_field_is_found_among_indexed_ones(block):
    assert hpack.literals(bytes.fromhex(block)) == {"custom-key": "custom-value"}


def test_long_codes():
    cookie = "77ad94e7821dd7f2e6c7b335dfdfcd5b3960d5af27087f3672c1ab270fb5291f9587316065c003ed4ee5b1063d5007"
    assert hpack.literals(bytes.fromhex(cookie))[""] == "foo=ASDJKHQKBZXOQWEOPIUAXQWEOIU; max-age=3600; version=1"
