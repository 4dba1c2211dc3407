<?php

// Sleeps under unusual frames, after printing the functions and lines of its stack as PHP gives them.

namespace Shop;

function park(): void
{
    echo json_encode(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)), "\n";
    sleep(600);
}

trait Logging
{
    public function log(): void
    {
        $this->missing();
    }
}

class Ledger
{
    use Logging;

    public function __call(string $name, array $arguments): void
    {
        $anonymous = new class {
            public function wait(): void
            {
                eval("\nShop\\合計();");
            }
        };
        $anonymous->wait();
    }
}

class Guard
{
    public function __destruct()
    {
        (fn () => (new Ledger())->log())->__invoke();
    }
}

function 合計(): void
{
    $items = [2, 1];
    usort($items, fn () => park());
}

function throws(): void
{
    $guard = new Guard();
    throw new \Exception();
}

function inner(): \Generator
{
    yield 1;
    try {
        throws();
    } finally {
        yield 2;
    }
}

function outer(): \Generator
{
    yield from inner();
}

function names(): void
{
    foreach (outer() as $item) {
        continue;
    }
}

function recurse(int $depth): void
{
    $depth > 0 ? recurse($depth - 1) : park();
}

function in_fiber(): void
{
    park();
}

match ($argv[1]) {
    'names' => names(),
    'deep' => recurse(2000),
    'fiber' => (new \Fiber('Shop\in_fiber'))->start(),
};
