<?php

// Runs for $argv[1] seconds. Each line that calls something lists its callees after "=>", so a test
// can tell whether a stack is possible. Its branches reuse the same frames for different functions.

namespace Shop;

function tax(int $count): int
{
    for ($i = $sum = 0; $i < $count; $i++) {
        $sum = ($sum * 31 + $i) % 65521;
    }
    return $sum;
}

class Cart
{
    public function __construct(private int $count)
    {
        tax($count); // => Shop\tax
    }

    public static function build(int $count): Cart
    {
        return new Cart($count); // => Shop\Cart::__construct
    }

    public function total(): array
    {
        $each = function (int $item) {
            return tax($this->count + $item); // => Shop\tax
        };
        return \array_map($each, [1, 2, 3]); // => array_map
    }
}

function one(int $count): int
{
    return $count + 1;
}

function two(int $count): int
{
    return $count + 2;
}

function small(int $count): int
{
    return one($count); // => Shop\one
}

function large(int $count): int
{
    return two($count); // => Shop\two
}

function ring(int $count): void
{
    for ($i = 0; $i < $count;) {
        $i = small($i); // => Shop\small
        $i = large($i); // => Shop\large
    }
}

function prices(): \Generator
{
    yield tax(300); // => Shop\tax
    yield tax(300); // => Shop\tax
}

function shelf(): \Generator
{
    yield from prices(); // => Shop\prices
}

function aisle(): \Generator
{
    yield from shelf(); // => Shop\shelf
}

function serve(float $seconds): void
{
    $finish = \microtime(true) + $seconds; // => microtime
    while (\microtime(true) < $finish) { // => microtime
        $cart = Cart::build(300); // => Shop\Cart::build
        $cart->total(); // => Shop\Cart::total
        ring(1000); // => Shop\ring
        foreach (aisle() as $price) { // => Shop\aisle
            continue;
        }
    }
}

require __DIR__ . '/known_start.php'; // => {include}
