"""Rails under Puma, from Debian. Only make test-ruby-php runs this."""

import pytest

from support.interpreters import counts_under
from support.known_calls import assert_whole_and_named
from support.programs import children_of
from support.web_services import busy_puma


@pytest.mark.statistical
@pytest.mark.parametrize("flags", [[], ["--yjit"]], ids=["interpreter", "yjit"])
def test_puma_under_load_is_whole_and_named(start_recorder, flags):
    with busy_puma(*flags) as pid:
        workers = ",".join(map(str, children_of(pid)))
        profile = start_recorder("-p", workers, "-d", 3).finish().pprof

    assert_whole_and_named(profile, "[ruby]", " ".join(["Puma", *flags]))
    total = sum(sample.values[0] for sample in profile.samples)
    assert counts_under(profile, "[ruby]", "OrdersController#show") > 0.3 * total
    assert counts_under(profile, "[ruby]", "Puma::Server#process_client") > 0.8 * total
