<?php

// Prints the nanoseconds that a launch takes, 30 methods deep, given a library that replaces nice().

const COUNT = 20000;

for ($n = 0; $n < 30; $n++) {
    eval("class Layer$n { static function forward() { Layer" . ($n + 1) . "::forward(); } }");
}

class Layer30
{
    public static function forward()
    {
        proc_nice(1);
    }
}

if (!getenv('SMOLDER_GPU')) {
    proc_nice(-1);
}
Layer0::forward();
$began = hrtime(true);
for ($i = 0; $i < COUNT; $i++) {
    Layer0::forward();
}
echo intdiv(hrtime(true) - $began, COUNT), "\n";
