<?php

// $argv[1] picks what to do.
function count_to(int $limit): int
{
    for ($i = $sum = 0; $i < $limit; $i++) {
        $sum = ($sum * 31 + $i) % 65521;
    }
    return $sum;
}

function spin(float $seconds): void
{
    for ($finish = microtime(true) + $seconds; microtime(true) < $finish;) {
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
    for ($finish = microtime(true) + 0.5; microtime(true) < $finish;) {
        preg_match('/(a|b)*[cd]/', str_repeat('ab', 100) . 'ec');
    }
}

$argv[1]();
