<?php

// Launches GPU work of known length, given a library that replaces nice().

class Model
{
    public function attend()
    {
        proc_nice(1001); // first
        proc_nice(30); // second
    }

    public static function project()
    {
        array_map('project_one', [1, 2]);
    }
}

function project_one()
{
    proc_nice(50007);
}

function batches()
{
    yield proc_nice(7);
}

function in_fiber()
{
    proc_nice(11);
}

proc_nice(-1);
for ($i = 0; $i < 500; $i++) {
    (new Model())->attend();
    Model::project();
}
foreach (batches() as $batch) {
    continue;
}

// Each has the memory of the one before.
for ($i = 10; $i < 40; $i++) {
    eval(str_repeat("\n", $i) . "proc_nice($i);");
}
if (class_exists('Fiber')) {
    (new Fiber('in_fiber'))->start();
}
