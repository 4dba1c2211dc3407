"""Twig under php-fpm and nginx, from Debian. Only make test-ruby-php runs this."""

import pytest

from support.interpreters import counts_under
from support.known_calls import assert_whole_and_named
from support.web_services import busy_fpm

SETTINGS = {
    "no opcache": ["opcache.enable=0"],
    "opcache": ["opcache.jit=off", "opcache.file_update_protection=0"],
    "JIT": [
        "opcache.jit=tracing",
        "opcache.jit_buffer_size=32M",
        "opcache.file_update_protection=0",
    ],
}


@pytest.mark.statistical
@pytest.mark.parametrize("mode", SETTINGS)
def test_fpm_under_load_is_whole_and_named(start_recorder, mode):
    with busy_fpm(*SETTINGS[mode]):
        profile = start_recorder("-a", "-d", 4).finish().pprof

    profile.samples = [s for s in profile.samples if s.labels["comm"].startswith("php-fpm")]
    assert_whole_and_named(profile, "[php]", f"php-fpm with {mode}")
    total = sum(sample.values[0] for sample in profile.samples)
    assert counts_under(profile, "[php]", "{main}", "Orders::show") > 0.5 * total
    assert counts_under(profile, "[php]", "Orders::items") > 0
