<?php

// $argv[1] picks what to do.
function count_to(int $limit): int
{
    for ($i = $sum = 0; $i < $limit; $i++) {
        $sum = ($sum * 31 + $i) % 65521;
    }
    return $sum;
}

function cpu_seconds(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function spin(float $seconds): void
{
    for ($finish = cpu_seconds() + $seconds; cpu_seconds() < $finish;) {
        count_to(20000);
    }
}

function nap(): void
{
    usleep(20000);
}

function touch_pages(): int
{
    return strlen(str_repeat('x', random_int(20000000, 20000001)));
}

function ask(): int
{
    return getmypid();
}

function events(): void
{
    spin(0.3);
    for ($i = 0; $i < 10; $i++) {
        nap();
        touch_pages();
        ask();
    }
}

// PCRE has a JIT of its own.
function matches(): void
{
    for ($finish = cpu_seconds() + 0.5; cpu_seconds() < $finish;) {
        preg_match('/(a|b)*[cd]/', str_repeat('ab', 100) . 'ec');
    }
}

$argv[1]();
